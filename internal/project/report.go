package project

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/output/dir"
	"github.com/etcdgen/etcdgen/internal/render"
)

// A Report is the JSON of `render --json`. It holds no key.
type Report struct {
	Cluster string `json:"cluster"`
	// Check is true if nothing was written.
	Check      bool   `json:"check"`
	Changed    bool   `json:"changed"`
	Out        string `json:"out"`
	Secrets    string `json:"secrets"`
	NewSecrets bool   `json:"newSecrets"`

	CertificatesExpire time.Time       `json:"certificatesExpire"`
	Members            []MemberReport  `json:"members"`
	Files              []FileReport    `json:"files"`
	DNSRecords         []render.Record `json:"dnsRecords"`
	Warnings           []string        `json:"warnings"`
}

// unchanged is the status of what has no [dir.Action].
const unchanged dir.Action = "unchanged"

// A MemberReport is what happened to one member's config.
type MemberReport struct {
	Name   string     `json:"name"`
	Status dir.Action `json:"status"`
	// Changes names the files on the machine in which a changed config differs.
	Changes []string `json:"changes"`
}

// A FileReport is what happened to one file of the output directory.
type FileReport struct {
	Path   string     `json:"path"`
	Status dir.Action `json:"status"`
}

// Report describes the result.
func (r *Result) Report(secretsPath string, check bool) Report {
	report := Report{
		Cluster: r.Cluster.Name, Check: check, Changed: len(r.Changes) > 0,
		Out: r.Dir, Secrets: secretsPath, NewSecrets: r.NewSecrets,
		CertificatesExpire: r.Secrets.NotAfter, DNSRecords: render.Records(r.Cluster), Warnings: []string{},
	}
	for _, w := range r.Warnings {
		report.Warnings = append(report.Warnings, w.Summary())
	}
	changes := make(map[string]dir.Change, len(r.Changes))
	for _, c := range r.Changes {
		changes[c.Path] = c
	}
	status := func(path string) dir.Action {
		if c, ok := changes[path]; ok {
			return c.Action
		}
		return unchanged
	}
	for _, m := range r.Cluster.Members {
		path := ignitionPath(m.Name)
		member := MemberReport{Name: m.Name, Status: status(path), Changes: []string{}}
		if member.Status == dir.Changed {
			member.Changes = append(member.Changes, butane.Differences(changes[path].Old, changes[path].New)...)
		}
		report.Members = append(report.Members, member)
	}
	for _, f := range r.Files {
		report.Files = append(report.Files, FileReport{f.Path, status(f.Path)})
	}
	for _, c := range r.Changes {
		if c.Action == dir.Removed {
			report.Files = append(report.Files, FileReport{c.Path, c.Action})
		}
	}
	return report
}

func ignitionPath(member string) string { return "members/" + member + ".ign" }
