package leakguard

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"
)

// A key is known by its public half, as a recipient is written. So it is recognized in
// any format, and also where only its certificate or its recipient is at hand.

var (
	pemBlock    = regexp.MustCompile(`-----BEGIN ([A-Z ]+)-----([^-]+)-----END`)
	pemSpace    = regexp.MustCompile(`\\[nr]|[^A-Za-z0-9+/=]`)
	ageIdentity = regexp.MustCompile(`AGE-SECRET-KEY-[A-Z0-9-]+`)
	recipient   = regexp.MustCompile(`\bage1[a-z0-9]+|\bssh-(?:ed25519|rsa) [A-Za-z0-9+/=]+`)
)

// PassedKeys lists the [KeyID] of each private key of etcdgen's kind that was let through so far. Only the
// secrets can tell whether one is the cluster's, since no output directory has them all.
func (g *Guard) PassedKeys() (ids []string) {
	for id := range g.passed.Range {
		ids = append(ids, id.(string))
	}
	return ids
}

// KeyID is empty for a kind of key that is never recognized.
func KeyID(public crypto.PublicKey) string {
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return ""
	}
	return idOf(key)
}

func (g *Guard) findKeys() map[string]string {
	keys := map[string]string{}
	add := func(what string, ids []string) {
		for _, id := range ids {
			if keys[id] == "" {
				keys[id] = what
			}
		}
	}
	for _, s := range g.secrets {
		texts := [][]byte{[]byte(s.Keys)}
		add(s.What, privateKeys(readRegular(s.Path)))
		for _, path := range s.KeyFiles {
			texts = append(texts, readRegular(path))
		}
		for _, text := range texts {
			add(s.What, privateKeys(text))
			add(s.What, publicKeys(text))
		}
	}
	return keys
}

func privateKeys(text []byte) (ids []string) {
	for _, block := range pemBlocks(text, "PRIVATE KEY") {
		if signer, err := ssh.ParsePrivateKey(pem.EncodeToMemory(block)); err == nil {
			ids = append(ids, idOf(signer.PublicKey()))
		}
	}
	for _, line := range ageIdentity.FindAll(text, -1) {
		if identity, err := age.ParseX25519Identity(string(line)); err == nil {
			ids = append(ids, identity.Recipient().String())
		} else if identity, err := age.ParseHybridIdentity(string(line)); err == nil {
			ids = append(ids, identity.Recipient().String())
		}
	}
	return ids
}

func publicKeys(text []byte) []string {
	ids := recipient.FindAllString(string(text), -1)
	for _, block := range pemBlocks(text, "CERTIFICATE") {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			if id := KeyID(certificate.PublicKey); id != "" {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func idOf(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }

// pemBlocks also finds those that are indented in YAML or quoted in JSON, which pem.Decode does not.
func pemBlocks(text []byte, kind string) (blocks []*pem.Block) {
	for _, match := range pemBlock.FindAllSubmatch(text, -1) {
		if !bytes.HasSuffix(match[1], []byte(kind)) {
			continue
		}
		if der, err := base64.StdEncoding.DecodeString(string(pemSpace.ReplaceAll(match[2], nil))); err == nil {
			blocks = append(blocks, &pem.Block{Type: string(match[1]), Bytes: der})
		}
	}
	return blocks
}
