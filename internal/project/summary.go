package project

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/output/dir"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// maxListed keeps the summary of a large cluster on one screen.
const maxListed = 12

// Summary is the report for a person: what changed, and what to do next.
func (r *Result) Summary(report Report) string {
	var text strings.Builder
	switch {
	case !report.Changed:
		fmt.Fprintf(&text, "%s is up to date.\n", r.Dir)
	case report.Check:
		fmt.Fprintf(&text, "A render would change %d of the files in %s:\n", len(r.Changes), r.Dir)
	default:
		fmt.Fprintf(&text, "Rendered %s into %s:\n", report.Cluster, r.Dir)
	}
	changes := changeLines(report)
	if !report.Check {
		changes = abridged(changes)
	}
	for _, line := range changes {
		fmt.Fprintf(&text, "  %s\n", line)
	}
	switch imports := r.Cluster.Certs.CA != nil; {
	case !r.NewSecrets:
	case report.Check && imports:
		return text.String() + "It would also import certs.ca, into " + report.Secrets + ".\n"
	case report.Check:
		return text.String() + "It would also make a new CA, in " + report.Secrets + ".\n"
	case imports:
		fmt.Fprintf(&text, "Imported certs.ca into %s. Back that file up: it cannot be made again.\n", report.Secrets)
	default:
		fmt.Fprintf(&text, "Made a new CA in %s. Back that file up: it cannot be made again.\n", report.Secrets)
	}
	for _, h := range r.NewKeys {
		verb := "Saved"
		if report.Check {
			verb = "It would save"
		}
		fmt.Fprintf(&text, "%s new keys for %s, whose earlier ones were revoked, in %s.\n", verb, h, report.Secrets)
	}
	fmt.Fprintf(&text, "Certificates expire on %s.\n", report.CertificatesExpire.Format(time.DateOnly))
	if steps := r.nextSteps(report); !report.Check && len(steps) > 0 {
		text.WriteString(NextSteps(steps))
	}
	return text.String()
}

// NextSteps numbers what the user is to do next, below a blank line.
func NextSteps(steps []string) string {
	text := "\nNext:\n"
	for i, step := range steps {
		text += fmt.Sprintf("  %d. %s\n", i+1, step)
	}
	return text
}

func abridged(lines []string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	return append(lines[:maxListed-1:maxListed-1], fmt.Sprintf("and %d more", len(lines)-maxListed+1))
}

// changeLines gives each member a line, and each new or removed directory one.
func changeLines(report Report) []string {
	var lines []string
	listed := map[string]bool{}
	add := func(status dir.Action, what string) {
		if line := fmt.Sprintf("%-8s %s", status, what); status != unchanged && !listed[line] {
			lines, listed[line] = append(lines, line), true
		}
	}
	for _, m := range report.Members {
		what := ignitionPath(m.Name)
		listed[what], listed["members/"+m.Name+".bu"] = true, m.Status != unchanged
		if len(m.Changes) > 0 {
			what += ": " + strings.Join(m.Changes, ", ")
		}
		add(m.Status, what)
	}
	mixed := map[string]bool{}
	for i, f := range report.Files {
		if i > 0 && directoryOf(f.Path) == directoryOf(report.Files[i-1].Path) && f.Status != report.Files[i-1].Status {
			mixed[directoryOf(f.Path)] = true
		}
	}
	for _, f := range report.Files {
		switch directory := directoryOf(f.Path); {
		case listed[f.Path]:
		case f.Status == dir.Created && directory != "" && directory != "members/" && !mixed[directory]:
			add(f.Status, directory)
		default:
			add(f.Status, f.Path)
		}
	}
	return lines
}

func directoryOf(path string) string { return path[:strings.LastIndex(path, "/")+1] }

func (r *Result) nextSteps(report Report) []string {
	c := r.Cluster
	has := func(status dir.Action) bool {
		return slices.ContainsFunc(report.Members, func(m MemberReport) bool { return m.Status == status })
	}
	dnsChanged := slices.ContainsFunc(r.Changes, func(change dir.Change) bool { return change.Path == "dns/zone" })
	var steps []string
	if dnsChanged && c.Network.Advertise == spec.AdvertiseDNS && !c.Network.HostsFile {
		lines := make([]string, len(c.Members))
		for i, m := range c.Members {
			address := "<its private address>"
			if m.IP.IsValid() {
				address = m.IP.String()
			}
			lines[i] = fmt.Sprintf("%s  %s  %s", m.Hostname, render.AddressType(c), address)
		}
		steps = append(steps, fmt.Sprintf(
			"Create these DNS records (%s has them as files, with optional SRV records):\n       %s",
			filepath.Join(r.Dir, "dns"), strings.Join(abridged(lines), "\n       ")))
	}
	// Under push, keys and clients change while the configs stay as they are.
	needsApply := slices.ContainsFunc(r.Changes, func(change dir.Change) bool {
		return strings.HasPrefix(change.Path, "certs/") || strings.HasPrefix(change.Path, "clients/")
	})
	if has(dir.Changed) || needsApply && !has(dir.Created) {
		steps = append(steps, "Apply the changes to running members: etcdgen apply "+c.File)
	}
	bootByPXE := fmt.Sprintf("Boot the new machines from `etcdgen serve`, or from matchbox on %s.",
		filepath.Join(r.Dir, "matchbox"))
	if !has(dir.Created) {
		if slices.ContainsFunc(r.Changes, func(change dir.Change) bool {
			return change.Action == dir.Created && strings.HasPrefix(change.Path, "matchbox/")
		}) {
			return append(steps, bootByPXE)
		}
		return steps
	}
	if c.Etcd.Join != nil {
		steps = append(steps, "Before any machine boots, check that they can join the old cluster: etcdgen status "+c.File)
	}
	if c.PXE != nil {
		steps = append(steps, bootByPXE)
	} else if config := filepath.Join(r.Dir, "members", "<name>.ign"); c.Platform == "metal" {
		steps = append(steps, fmt.Sprintf("Install each new machine with its %s as the Ignition config.", config))
	} else {
		steps = append(steps, fmt.Sprintf("Boot each new machine with its %s as user-data.", config))
	}
	if c.FindsAddresses() {
		steps = append(steps, "Tell ssh where each machine is, by the member's sshHost or in an ssh config.")
	}
	purpose := "Wait for the cluster, and record it"
	if c.Certs.Delivery == spec.Push {
		purpose = "Deliver their keys, and wait for a healthy cluster"
	}
	steps = append(steps, purpose+": etcdgen apply "+c.File+" --wait 10m")
	if c.FindsAddresses() {
		steps = append(steps, "Put the addresses into dns/ and the clients' files: etcdgen render "+c.File)
	}
	if c.Etcd.Join != nil {
		steps = append(steps, "Once the clients use them, remove the old members: etcdgen apply --prune "+c.File)
	}
	return steps
}
