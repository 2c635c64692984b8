package secrets

import (
	"encoding/base64"
	"regexp"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
)

// storedClients is what format 3 adds to the secrets file.
type storedClients struct {
	History      *storedHistory `yaml:"history,omitempty"`
	Revoked      []Revocation   `yaml:"revoked,omitempty"`
	PasswordSeed string         `yaml:"passwordSeed,omitempty"`
}

type storedHistory struct {
	// Unrecorded are the CAs that may have signed more than Earlier tells.
	Unrecorded []string           `yaml:"unrecorded,omitempty"`
	Earlier    []storedGeneration `yaml:"earlier,omitempty"`
}

type storedGeneration struct {
	CA        string    `yaml:"ca"`
	Seed      string    `yaml:"seed"`
	NotBefore time.Time `yaml:"notBefore"`
	NotAfter  time.Time `yaml:"notAfter"`
}

func (f storedClients) isEmpty() bool {
	return f.History == nil && len(f.Revoked) == 0 && f.PasswordSeed == ""
}

func (s *Secrets) storedClients() storedClients {
	encode := base64.StdEncoding.EncodeToString
	file := storedClients{Revoked: s.Revoked, PasswordSeed: encode(s.keptPasswordSeed)}
	if s.keepsGenerations {
		file.History = &storedHistory{Unrecorded: s.unrecorded}
		for _, g := range s.earlier {
			file.History.Earlier = append(file.History.Earlier, storedGeneration{g.CA, encode(g.seed), g.NotBefore, g.NotAfter})
		}
	}
	return file
}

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
	for _, r := range file.Revoked {
		isSerial := regexp.MustCompile(`^[0-9A-F]{32}$`).MatchString
		if r.Client == "" || r.Count < 1 || slices.ContainsFunc(r.Serials, func(text string) bool { return !isSerial(text) }) {
			return "revoked"
		}
	}
	if s.Revoked = file.Revoked; file.History == nil {
		return ""
	}
	s.keepsGenerations, s.unrecorded = true, file.History.Unrecorded
	for _, g := range file.History.Earlier {
		seed, whole := decode(g.Seed)
		if !whole || g.NotBefore.IsZero() || !g.NotAfter.After(g.NotBefore) {
			return "history"
		}
		s.earlier = append(s.earlier, Generation{g.NotBefore.UTC(), g.NotAfter.UTC(), g.CA, seed})
	}
	return ""
}
