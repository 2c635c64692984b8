package secrets

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
)

// storedClients is what formats 3 and 5 add to the secrets file.
type storedClients struct {
	History      *storedHistory    `yaml:"history,omitempty"`
	Revoked      []Revocation      `yaml:"revoked,omitempty"`
	PasswordSeed string            `yaml:"passwordSeed,omitempty"`
	Passwords    map[string]string `yaml:"passwords,omitempty"`
}

type storedHistory struct {
	// Unrecorded are the CAs that may have signed more than Earlier tells.
	Unrecorded []string        `yaml:"unrecorded,omitempty"`
	Earlier    []storedRenewal `yaml:"earlier,omitempty"`
}

type storedRenewal struct {
	CA        string    `yaml:"ca"`
	Seed      string    `yaml:"seed"`
	NotBefore time.Time `yaml:"notBefore"`
	NotAfter  time.Time `yaml:"notAfter"`
}

func (s *Secrets) storedClients() storedClients {
	encode := base64.StdEncoding.EncodeToString
	file := storedClients{Revoked: s.Revoked, PasswordSeed: encode(s.keptPasswordSeed), Passwords: s.passwords}
	if s.keepsRenewals {
		file.History = &storedHistory{Unrecorded: s.unrecorded}
		for _, g := range s.earlier {
			file.History.Earlier = append(file.History.Earlier, storedRenewal{g.CA, encode(g.seed), g.NotBefore, g.NotAfter})
		}
	}
	return file
}

// maxRevocations is more than a file has room for.
const maxRevocations = 100_000

// readClients names the field that is damaged, if one is.
func (s *Secrets) readClients(file storedClients) (damagedField string) {
	decode := func(text string) ([]byte, bool) {
		seed, err := base64.StdEncoding.DecodeString(text)
		return seed, err == nil && len(seed) == certs.SeedSize
	}
	var whole bool
	if file.PasswordSeed != "" {
		if s.keptPasswordSeed, whole = decode(file.PasswordSeed); !whole {
			return "passwordSeed"
		}
	}
	for _, password := range file.Passwords {
		if bytes, err := hex.DecodeString(password); err != nil || len(bytes) != sha256.Size {
			return "passwords"
		}
	}
	s.passwords = file.Passwords
	isSerial := func(serial credentials.Serial) bool { return len(serial) == 32 && serial.Number() != nil }
	for _, r := range file.Revoked {
		if (r.Client == "") == (r.Member == "") || r.Count < 1 || r.Count > maxRevocations || !r.Replaced.IsValid() ||
			slices.ContainsFunc(r.Serials, func(serial credentials.Serial) bool { return !isSerial(serial) }) {
			return "revoked"
		}
	}
	if s.Revoked = file.Revoked; file.History == nil {
		return ""
	}
	s.keepsRenewals, s.unrecorded = true, file.History.Unrecorded
	for _, g := range file.History.Earlier {
		seed, whole := decode(g.Seed)
		if !whole || g.NotBefore.IsZero() || !g.NotAfter.After(g.NotBefore) {
			return "history"
		}
		s.earlier = append(s.earlier, Renewal{g.NotBefore.UTC(), g.NotAfter.UTC(), g.CA, seed})
	}
	return ""
}
