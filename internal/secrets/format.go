package secrets

import (
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/cloudflare/cfssl/helpers"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// The formats of the secrets file and of the lock file. A file keeps its format until it is changed.
const firstFormat, newestFormat = 1, 6

// stored is the secrets file. Every later release must read it.
type stored struct {
	Version      int           `yaml:"version"`
	Cluster      string        `yaml:"cluster"`
	Predecessors []string      `yaml:"predecessors,omitempty"` // format 2; not last, where a cut would go unnoticed
	Clients      storedClients `yaml:",inline"`
	Phase        Phase         `yaml:"phase"`
	ImportedFrom string        `yaml:"importedFrom,omitempty"`
	CancelledCAs []string      `yaml:"cancelledCAs,omitempty"`
	CAs          []storedCA    `yaml:"cas"`
	Seed         string        `yaml:"seed"`
	NotBefore    string        `yaml:"notBefore"`
	NotAfter     string        `yaml:"notAfter"`
}

type storedCA struct {
	// Cert is the CA's certificate, and after it those of its issuers.
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (s *Secrets) marshal() []byte {
	file := stored{
		Version:      newestFormat,
		Cluster:      s.Cluster,
		Predecessors: s.Predecessors,
		Clients:      s.storedClients(),
		Phase:        s.Phase,
		ImportedFrom: s.ImportedFrom,
		CancelledCAs: s.cancelledCAs,
		Seed:         base64.StdEncoding.EncodeToString(s.Seed),
		NotBefore:    s.NotBefore.Format(time.RFC3339),
		NotAfter:     s.NotAfter.Format(time.RFC3339),
	}
	for _, ca := range s.CAs {
		file.CAs = append(file.CAs, storedCA{string(helpers.EncodeCertificatesPEM(s.chain(ca))), string(ca.PEM().Key)})
	}
	return yamltext.Encode(secretsHeader, file)
}

const secretsHeader = `# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
`

const restoreHint = "restore the file from your backup; etcdgen never overwrites it"

// maxSecretsSize has room for years of revocations, each of which lists the serial numbers of every renewal.
// maxStoredSize adds what encryption takes.
const (
	maxSecretsSize = yamltext.Limit(16 << 20)
	maxStoredSize  = 2 * maxSecretsSize
)

// parse never repeats the file's text, nor passes on an error that might.
func parse(path string, data []byte) (*Secrets, error) {
	root, err := maxSecretsSize.Document(path, data)
	if err != nil {
		p := problem.Problem{Pos: problem.Pos{File: path, Line: 1, Col: 1}}
		if placed, ok := err.(problem.Problem); ok { //nolint:errorlint // yamltext wraps nothing
			p = placed
		}
		p.Msg, p.Hint = "the secrets file is damaged: it is not one YAML document", restoreHint
		return nil, p
	}
	at := func(field, msg, hint string) error {
		pos := problem.Pos{File: path, Line: root.Line, Col: root.Column}
		for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
			if key := root.Content[i]; key.Value == field {
				pos.Line, pos.Col = key.Line, key.Column
			}
		}
		return problem.Problem{Pos: pos, Field: field, Msg: msg, Hint: hint}
	}
	damaged := func(field, cause string) error {
		return at(field, "the secrets file is damaged: "+cause, restoreHint)
	}

	var file stored
	err = root.Decode(&file)
	switch {
	case file.Version > newestFormat:
		return nil, at("version", fmt.Sprintf("format %d is newer than this etcdgen reads", file.Version),
			"upgrade etcdgen")
	case err != nil || file.Version < firstFormat || file.Cluster == "":
		return nil, damaged("", "its fields are not those of a secrets file")
	case slices.ContainsFunc(file.Predecessors, func(hash string) bool { return !hashPattern.MatchString(hash) }):
		return nil, damaged("predecessors", "an entry is not a hash")
	case file.Phase != Steady && file.Phase != TrustBoth && file.Phase != IssueNew:
		return nil, damaged("phase", "unknown phase")
	case file.Phase == Steady && len(file.CAs) != 1, file.Phase != Steady && len(file.CAs) != 2:
		return nil, damaged("cas", "the number of CAs does not match the phase")
	}
	s := &Secrets{
		Cluster: file.Cluster, Phase: file.Phase, ImportedFrom: file.ImportedFrom, Predecessors: file.Predecessors,
		cancelledCAs: file.CancelledCAs,
	}
	for _, entry := range file.CAs {
		ca, err := certs.ParseCA([]byte(entry.Cert), []byte(entry.Key))
		if err != nil {
			return nil, damaged("cas", err.Error())
		}
		s.CAs = append(s.CAs, ca)
		s.addParents([]byte(entry.Cert))
	}
	if s.Seed, err = base64.StdEncoding.DecodeString(file.Seed); err != nil || len(s.Seed) != certs.SeedSize {
		return nil, damaged("seed", "the seed is incomplete")
	}
	if s.NotBefore, err = time.Parse(time.RFC3339, file.NotBefore); err != nil || s.NotBefore.IsZero() {
		return nil, damaged("notBefore", "not a date")
	}
	if s.NotAfter, err = time.Parse(time.RFC3339, file.NotAfter); err != nil || !s.NotAfter.After(s.NotBefore) {
		return nil, damaged("notAfter", "not a date after notBefore")
	}
	if field := s.readClients(file.Clients); field != "" {
		return nil, damaged(field, "an entry is incomplete")
	}
	s.NotBefore, s.NotAfter = s.NotBefore.UTC(), s.NotAfter.UTC()
	return s, nil
}
