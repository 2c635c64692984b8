package secrets

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestARevocationCoversAllThatAClientHasHadAndNoMore(t *testing.T) {
	t.Parallel()
	type issued struct {
		client, ca string
		serial     credentials.Serial
		notAfter   time.Time
		revoked    bool
	}
	for seed := range clustertest.Cases(uint64(20)) {
		dice := rand.New(rand.NewPCG(seed, 0))
		st := storeIn(t, t.TempDir(), "clients: [{name: a}, {name: b, auth: password}]")
		s, at := generated(t, st), now
		var all []issued
		for step := range 12 {
			for _, client := range st.Cluster.Clients {
				client.Auth = []spec.Auth{spec.AuthCertificate, spec.AuthPassword}[dice.IntN(2)]
				certificate := must.Get(helpers.ParseCertificatePEM(must.Get(s.IssueClient(client)).Cert))
				all = append(all, issued{client.Name, s.Issuer().Fingerprint(), credentials.SerialOf(certificate.SerialNumber),
					certificate.NotAfter, false})
			}
			at = at.Add(time.Duration(dice.IntN(3)) * 20 * day)
			before, password, revoked := s.Hash(), s.Password("b"), ""
			switch dice.IntN(3) {
			case 0:
				must.Succeed(t, s.Renew(st.Cluster.Certs.Validity, at))
			case 1:
				s = must.Get(s.Rotated(st.Cluster, at))
			default:
				revoked = []string{"a", "b"}[dice.IntN(2)]
				s.Revoke(credentials.Holder{Client: revoked}, at)
			}
			s = must.Get(parse("secrets", s.marshal()))
			if s.Hash() == before || !s.DescendsFrom(before) || (s.Password("b") != password) != (revoked == "b") {
				t.Fatalf("seed %d, step %d: the hash or the password is wrong", seed, step)
			}
			listed := must.Get(credentials.ParseList(must.Get(s.RevocationList(s.RevokedSerials()))))
			for i := range all {
				c := &all[i]
				c.revoked = c.revoked || c.client == revoked
				if isTrusted := s.ca(c.ca) != nil && c.notAfter.After(at); isTrusted && listed.Has(c.serial) != c.revoked {
					t.Fatalf("seed %d, step %d: the list is wrong about %+v", seed, step, *c)
				}
			}
		}
		if s.HasUnrecorded() {
			t.Errorf("seed %d: certificates are said to be on no record", seed)
		}
	}
}

func TestARenewalByRelease1IsOnNoRecordUntilARotation(t *testing.T) {
	t.Parallel()
	for name, renew := range map[string]func(Store, *Secrets) error{
		"later": func(st Store, s *Secrets) error {
			return errors.Join(s.reissue(time.Hour, now.Add(time.Minute)), st.write(st.Path(), s))
		},
		"at once": func(st Store, _ *Secrets) error { return os.WriteFile(previous(st.Path()), nil, 0o600) },
	} {
		st := storeIn(t, t.TempDir())
		must.Succeed(t, renew(st, kept(t, st)))
		s := must.Get(st.Open())
		s.Revoke(credentials.Holder{Client: "a"}, now)
		for step := range 3 {
			if s = must.Get(parse("secrets", s.marshal())); !s.HasUnrecorded() {
				t.Errorf("%s: it is forgotten after %d steps", name, step)
			}
			s = must.Get(s.Rotated(st.Cluster, now))
		}
		if s.HasUnrecorded() {
			t.Errorf("%s: it outlasts the rotation", name)
		}
	}
}

func TestWarningsScaleWithTheValidity(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir(), "certs: {validity: 4d}")
	s := generated(t, st)
	for age, want := range map[time.Duration]string{71 * time.Hour: "", 73 * time.Hour: "in 23 hours"} {
		warnings := append(must.Get(s.CheckExpiry(now.Add(age))), s.Unfinished(st.Cluster)...)
		if len(warnings) != min(len(want), 1) || !strings.Contains(warnings.Error(), want) {
			t.Errorf("after %s: %v", age, warnings)
		}
	}
	wantError(t, s.Unfinished(storeIn(t, t.TempDir()).Cluster), "certs.validity", "were issued for 4 days", "certs renew")

	late := s.Issuer().Certificate().NotAfter.Add(-30 * day)
	must.Succeed(t, s.Renew(4*day, late))
	wantError(t, must.Get(s.CheckExpiry(late)), "the CA expires on", "certs rotate")
}
