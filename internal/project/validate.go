package project

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Validate runs the checks that take a render, such as a config's size, with
// secrets that are thrown away. Its warnings come on top of the cluster's own.
func Validate(c *spec.Cluster, now time.Time) (warnings problem.List, err error) {
	// The registry login is a secret, and the cluster's own warnings say if it is not at hand.
	if _, missing := c.RegistryLogin(); missing != nil {
		withoutLogin := *c
		withoutLogin.Etcd.Pull.Auth, c = "", &withoutLogin
	}
	if c.Certs.CA == nil {
		return validateWithoutCA(c, now)
	}
	recorded, hasSecrets := secrets.Store{Cluster: c}.RecordedCA()
	// The user's own CA is a secret too, and need not be at hand.
	if field := missingCAFile(c); field != "" {
		if !hasSecrets {
			warnings.Add(c.Problem(field, "cannot be read, so the CA was not checked",
				"the first render needs it; give the path of a PEM file, relative to this one"))
		}
		more, err := validateWithoutCA(c, now)
		return append(warnings, more...), err
	}

	s, err := secrets.New(c, now)
	if err == nil {
		if warnings, err = trialRender(c, s); !hasSecrets {
			warnings = append(warnings, s.ChainWarnings(c)...)
		}
	}
	if err == nil || !hasSecrets || s != nil && s.Issuer().Fingerprint() == recorded {
		return warnings, err
	}
	// A render uses the stored CA, so this one can stop only a rotation.
	warnings, otherErr := validateWithoutCA(c, now)
	if otherErr != nil {
		return nil, otherErr
	}
	warnings.Absorb(err)
	return warnings, nil
}

func validateWithoutCA(c *spec.Cluster, now time.Time) (problem.List, error) {
	withoutCA := *c
	withoutCA.Certs.CA = nil
	s, err := secrets.New(&withoutCA, now)
	if err != nil {
		return nil, err
	}
	return trialRender(c, s)
}

func trialRender(c *spec.Cluster, s *secrets.Secrets) (problem.List, error) {
	renderer := render.New(c, s)
	_, err := renderer.Files()
	return renderer.Warnings(), err
}

// missingCAFile is the field of certs.ca whose file is absent, or is not this user's to read.
func missingCAFile(c *spec.Cluster) string {
	for _, f := range [][2]string{{"certs.ca.cert", c.Certs.CA.Cert}, {"certs.ca.key", c.Certs.CA.Key}} {
		file, err := os.Open(c.Input(f[1]))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return f[0]
		} else if err == nil {
			_ = file.Close()
		}
	}
	return ""
}
