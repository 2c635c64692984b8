package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// obtainCA imports the CA that certs.ca names, or makes one.
func obtainCA(c *spec.Cluster, now time.Time) (*certs.CA, error) {
	if c.Certs.CA != nil {
		return importCA(c, now)
	}
	now = now.UTC().Truncate(time.Second)
	return certs.NewCA(certs.CAName(c.Name), now.Add(-backdate), now.Add(caValidity))
}

func source(c *spec.Cluster) string {
	if c.Certs.CA == nil {
		return ""
	}
	return c.Certs.CA.Cert
}

func importCA(c *spec.Cluster, now time.Time) (*certs.CA, error) {
	var problems problem.List
	read := func(field, path string) []byte {
		data, err := readPEM(c.Input(path))
		if err != nil {
			// The path is not repeated: it may be a key that was pasted in its place.
			problems.Add(c.Problem(field, "cannot read the file: "+problem.Cause(err),
				"give the path of a PEM file, relative to this one"))
		}
		return data
	}
	certPEM, keyPEM := read("certs.ca.cert", c.Certs.CA.Cert), read("certs.ca.key", c.Certs.CA.Key)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	ca, err := certs.ParseCA(certPEM, keyPEM)
	if err != nil {
		return nil, c.Problem("certs.ca", err.Error(), "name a CA's certificate and its unencrypted key, both in PEM")
	}
	switch cert := ca.Certificate(); {
	case expired(ca, now):
		return nil, c.Problem("certs.ca.cert", "the CA expired on "+cert.NotAfter.Format(time.DateOnly),
			"name one that is valid now")
	case cert.NotBefore.After(now):
		return nil, c.Problem("certs.ca.cert", "the CA is not valid before "+cert.NotBefore.Format(time.RFC3339),
			"wait until then, or check this machine's clock")
	}
	return ca, nil
}

// readPEM undoes what editors do to text. Binary data is left for the parser to refuse.
func readPEM(path string) ([]byte, error) {
	data, err := yamltext.ReadFile(path)
	if text, textErr := yamltext.Decode(path, data); textErr == nil {
		data = text
	}
	return data, err
}

// namesAnotherCA reports whether certs.ca is set to something else than the newest
// CA. The files that it was imported from may since have gone.
func (s *Secrets) namesAnotherCA(c *spec.Cluster) bool {
	if c.Certs.CA == nil {
		return false
	}
	data, err := readPEM(c.Input(c.Certs.CA.Cert))
	if errors.Is(err, fs.ErrNotExist) {
		return source(c) != s.ImportedFrom
	}
	// Being in the file is not enough: a chain may hold the CA above the one that it is about.
	if keyPEM, err := readPEM(c.Input(c.Certs.CA.Key)); err == nil {
		if ca, err := certs.ParseCA(data, keyPEM); err == nil {
			return ca.Fingerprint() != s.Newest().Fingerprint()
		}
	}
	return !slices.ContainsFunc(certs.Certificates(data), s.Newest().Certificate().Equal)
}

// Unfinished warns of a rotation that is under way, and of a certs.ca or a
// certs.validity that is not in effect.
func (s *Secrets) Unfinished(c *spec.Cluster) (warnings problem.List) {
	if s.Phase != Steady {
		warnings.Add(problem.Problem{
			Msg:  fmt.Sprintf("a CA rotation is at step %d of 3, so the old CA is still trusted", s.Phase.Step()),
			Hint: "finish it: `etcdgen apply`, then `etcdgen certs rotate`",
		})
	}
	if s.namesAnotherCA(c) {
		warnings.Add(c.Problem("certs.ca", "does not name the CA that the secrets file holds, and is not in effect",
			"switch to it with `etcdgen certs rotate`, or delete certs.ca to keep the CA in use"))
	}
	if warning, found := s.validityWarning(c); found {
		warnings.Add(warning)
	}
	return warnings
}
