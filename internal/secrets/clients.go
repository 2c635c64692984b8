package secrets

import (
	"crypto"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// What these functions derive must never change: it exists nowhere else.

func derive(secret []byte, format string, args ...any) []byte {
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, format, args...)
	return mac.Sum(nil)
}

// A request is for one certificate of one renewal.
type request struct {
	ca   *certs.CA
	seed []byte
	leaf certs.Leaf
}

// request has a seed that is new after each revocation of the holder.
func (s *Secrets) request(r Renewal, h credentials.Holder, role certs.Role, hosts ...string) request {
	seed := r.seed
	switch revocation := s.RevocationOf(h); {
	case revocation.Salt != "":
		seed = derive(seed, "etcdgen seed v2\x00%s", revocation.Salt)
	case revocation.Count > 0:
		seed = derive(seed, "etcdgen client seed v1\x00%s\x00%d", h.Name(), revocation.Count)
	}
	return request{s.ca(r.CA), seed,
		certs.Leaf{Role: role, Name: h.Name(), Hosts: hosts, NotBefore: r.NotBefore, NotAfter: r.NotAfter}}
}

func (r request) issue() (certs.Pair, error) { return r.ca.Issue(r.seed, r.leaf) }

func (s *Secrets) clientRequest(client spec.Client) request {
	role := certs.Client
	if client.Auth == spec.AuthPassword {
		role = certs.PasswordClient
	}
	return s.request(s.current(), credentials.Holder{Client: client.Name}, role)
}

// IssueClient gives a client's certificate and key.
func (s *Secrets) IssueClient(client spec.Client) (certs.Pair, error) {
	return s.clientRequest(client).issue()
}

// IssueMember gives one of a member's certificates, and its key.
func (s *Secrets) IssueMember(role certs.Role, name string, hosts ...string) (certs.Pair, error) {
	return s.request(s.current(), credentials.Holder{Member: name}, role, hosts...).issue()
}

// PublicKeys are those that the holders can have had since their last revocation, in any renewal that s keeps.
func (s *Secrets) PublicKeys(holders []credentials.Holder) iter.Seq2[credentials.Holder, crypto.PublicKey] {
	return func(yield func(credentials.Holder, crypto.PublicKey) bool) {
		if !s.HasKeys() {
			return
		}
		for _, h := range holders {
			roles := []certs.Role{certs.Client, certs.PasswordClient}
			if h.Member != "" {
				roles = []certs.Role{certs.Server, certs.Peer}
			}
			for _, renewal := range append(slices.Clip(s.earlier), s.current()) {
				for _, role := range roles {
					if !yield(h, certs.PublicKey(s.request(renewal, h, role).seed, role, h.Name())) {
						return
					}
				}
			}
		}
	}
}

// Password changes only when the client is revoked. etcd keeps one for each user, so a
// new one at each renewal or rotation would lock the client out until it had the file.
func (s *Secrets) Password(name string) string {
	revocation := s.RevocationOf(credentials.Holder{Client: name})
	switch {
	case s.passwords[name] != "":
		return s.passwords[name]
	case revocation.Salt != "":
		return hex.EncodeToString(derive([]byte(revocation.Salt), "etcdgen password v2"))
	}
	return hex.EncodeToString(derive(s.passwordSeed(), "etcdgen password v1\x00%s\x00%d", name, revocation.Count))
}

// passwordSeed comes from the first CA's key, so that a new client needs no change to the secrets file.
func (s *Secrets) passwordSeed() []byte {
	if s.keptPasswordSeed != nil {
		return s.keptPasswordSeed
	}
	return derive(s.CAs[0].PEM().Key, "etcdgen password seed v1")
}

// KeepPasswords stores the passwords that these clients have in the earlier secrets, where s would give others.
func (s *Secrets) KeepPasswords(earlier *Secrets, names ...string) {
	kept := map[string]string{}
	maps.Copy(kept, s.passwords)
	for _, name := range names {
		if password := earlier.Password(name); password != s.Password(name) {
			kept[name] = password
		}
	}
	s.passwords = kept
}

// ForgetPasswords is for clients that never had the kept ones, which the old CA's key gives. A revocation's stays.
func (s *Secrets) ForgetPasswords(names ...string) {
	maps.DeleteFunc(s.passwords, func(name, _ string) bool {
		return slices.Contains(names, name) && s.RevocationOf(credentials.Holder{Client: name}).Count == 0
	})
}
