package secrets

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// publicPart is what the lock file carries of the secrets, for those who have no use for a key.
type publicPart struct {
	Phase        Phase     `yaml:"phase"`
	ImportedFrom string    `yaml:"importedFrom,omitempty"`
	NotBefore    time.Time `yaml:"notBefore"`
	NotAfter     time.Time `yaml:"notAfter"`
	// Revocations counts the times that a name got new keys. The Terraform module applies when any of this changes.
	Revocations int `yaml:"revocations,omitempty"`
	// CAs each have the CA's certificate, and after it those of its issuers.
	CAs []string `yaml:"cas"`
}

func (s *Secrets) publicPart() *publicPart {
	p := &publicPart{Phase: s.Phase, ImportedFrom: s.ImportedFrom, NotBefore: s.NotBefore, NotAfter: s.NotAfter}
	for _, r := range s.Revoked {
		p.Revocations += r.Count
	}
	for _, ca := range s.CAs {
		p.CAs = append(p.CAs, string(helpers.EncodeCertificatesPEM(s.chain(ca))))
	}
	return p
}

// HasKeys is false for what [Store.OpenPublic] returns.
func (s *Secrets) HasKeys() bool { return s.Seed != nil }

// OpenPublic gives the CAs' certificates and the leaf certificates' dates, as the lock
// file records them. It reads no secrets, and what it returns can issue nothing.
func (st Store) OpenPublic() (*Secrets, error) {
	lock, err := st.readOwnLock()
	if err != nil {
		return nil, err
	}
	if lock.Certificates == nil {
		command := "render"
		if lock.isOld() {
			command = "apply"
		}
		return nil, problem.InFile(st.LockPath(), "does not have the CA's certificates yet, so the secrets are needed",
			"have someone who holds them run `etcdgen "+command+"` once, and commit the lock file")
	}
	s, valid := lock.withoutKeys()
	if !valid {
		return nil, problem.InFile(st.LockPath(), "its certificates are damaged, or are not those of the CA that it names",
			"restore it from version control, or have someone who holds the secrets run `etcdgen render`")
	}
	s.addParentsFrom(st.Cluster)
	return s, st.checkNoTwin(lock, s)
}

func (l lockFile) withoutKeys() (s *Secrets, valid bool) {
	p := l.Certificates
	s = &Secrets{
		Cluster: l.Cluster, Phase: p.Phase, ImportedFrom: p.ImportedFrom,
		NotBefore: p.NotBefore.UTC(), NotAfter: p.NotAfter.UTC(),
	}
	for _, text := range p.CAs {
		chain := certs.Certificates([]byte(text))
		if len(chain) == 0 {
			return nil, false
		}
		s.CAs = append(s.CAs, certs.WithoutKey(chain[0]))
		s.addParents([]byte(text))
	}
	count, known := map[Phase]int{Steady: 1, TrustBoth: 2, IssueNew: 2}[p.Phase]
	return s, known && len(s.CAs) == count && s.NotAfter.After(s.NotBefore) && s.Issuer().Fingerprint() == l.CA
}

// OpenWithoutAsking is for a command that hands out no key. It is [Store.OpenPublic] if the secrets file
// is missing or encrypted, so that no identity is asked for, and otherwise [Store.Open], which checks more.
// Butane with a key that nobody has compared with the cluster's always takes the secrets.
func (st Store) OpenWithoutAsking() (*Secrets, error) {
	lock, err := st.readOwnLock()
	if err != nil {
		return nil, err
	}
	if !lock.exists() || slices.ContainsFunc([]string{st.Path(), st.otherPath()}, isInClear) {
		return st.Open()
	}
	s, err := st.OpenPublic()
	isNew := func(key string) bool { return !slices.Contains(lock.ButaneKeys, key) }
	if err == nil && slices.ContainsFunc(st.Cluster.ButaneKeys(), isNew) {
		err = problem.InFile(st.Cluster.File, "the Butane has a new ECDSA P-256 key, which only the secrets can tell from the cluster's",
			"have someone who holds them run `etcdgen render` once, and commit the lock file")
	} else if lock.Certificates != nil {
		return s, err
	}
	s, openErr := st.Open()
	if openErr != nil {
		return nil, errors.Join(openErr, err)
	}
	return s, nil
}

// isInClear is also true for a file that cannot be read, so that [Store.Open] says why.
func isInClear(path string) bool {
	data, err := readSecretsFile(path)
	return !errors.Is(err, fs.ErrNotExist) && !isEncrypted(data)
}

// differsOnlyInCertificates is true of an edit that is no reason to rewrite a lock file of the first formats.
func (l lockFile) differsOnlyInCertificates(before []byte) bool {
	l.Certificates = nil
	return bytes.Equal(l.text(), before)
}
