package secrets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// What these functions derive must never change: it exists nowhere else.

func derive(secret []byte, format string, args ...any) []byte {
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, format, args...)
	return mac.Sum(nil)
}

// IssueClient gives a client's certificate and key, which are new after each revocation.
func (s *Secrets) IssueClient(client spec.Client) (certs.Pair, error) {
	role := certs.Client
	if client.Auth == spec.AuthPassword {
		role = certs.PasswordClient
	}
	return s.issueClient(s.current(), role, client.Name)
}

func (s *Secrets) issueClient(g Generation, role certs.Role, name string) (certs.Pair, error) {
	seed := g.seed
	if count := s.RevocationOf(name).Count; count > 0 {
		seed = derive(seed, "etcdgen client seed v1\x00%s\x00%d", name, count)
	}
	return s.ca(g.CA).Issue(seed, certs.Leaf{Role: role, Name: name, NotBefore: g.NotBefore, NotAfter: g.NotAfter})
}

// Password changes only when the client is revoked. etcd keeps one for each user, so a
// new one at each renewal or rotation would lock the client out until it had the file.
func (s *Secrets) Password(name string) string {
	return hex.EncodeToString(derive(s.passwordSeed(), "etcdgen password v1\x00%s\x00%d", name, s.RevocationOf(name).Count))
}

// passwordSeed comes from the first CA's key, so that a password needs no change to the secrets
// file. It is stored once that CA is dropped.
func (s *Secrets) passwordSeed() []byte {
	if s.keptPasswordSeed != nil {
		return s.keptPasswordSeed
	}
	pair, _ := s.CAs[0].PEM() // a key that was parsed can be encoded
	return derive(pair.Key, "etcdgen password seed v1")
}
