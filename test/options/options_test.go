//go:build linux

package options

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func merged(all ...etcdconfig.Options) etcdconfig.Options {
	options := etcdconfig.Options{}
	for _, some := range all {
		maps.Copy(options, some)
	}
	return options
}

// cases are every option's edge values and every interaction, split by what validation says of them.
func cases(s series) (accepted, refused []etcdconfig.Options) {
	values := edges(s)
	var all []etcdconfig.Options
	for _, choices := range interactions {
		all = append(all, combinations(choices)...)
	}
	for _, name := range sortedNames(values) {
		all = append(all, combinations(map[string][]string{name: values[name]})...)
	}
	for _, options := range all {
		// etcd ignores an option of another series, which is refused for that very reason.
		if slices.ContainsFunc(sortedNames(options), func(name string) bool { return values[name] == nil }) {
			continue
		}
		if _, err := s.parse(options, ""); err == nil {
			accepted = append(accepted, options)
		} else {
			refused = append(refused, options)
		}
	}
	return accepted, refused
}

// batches puts each case into the first batch that stays valid with it, so that few starts cover them all.
func batches(s series, accepted []etcdconfig.Options) (all [][]etcdconfig.Options) {
	for _, options := range accepted {
		i := slices.IndexFunc(all, func(batch []etcdconfig.Options) bool {
			others := merged(batch...)
			for name, value := range options {
				if other, set := others[name]; set && other != value {
					return false
				}
			}
			_, err := s.parse(merged(others, options), "")
			return err == nil
		})
		if i < 0 {
			all, i = append(all, nil), len(all)
		}
		all[i] = append(all[i], options)
	}
	return all
}

// startLimit only ends a start that has failed.
const startLimit = time.Minute

func TestEtcdServesWithWhatIsAccepted(t *testing.T) {
	t.Parallel()
	eachSeries(t, func(t *testing.T, s series) {
		accepted, _ := cases(s)
		all := batches(s, accepted)
		t.Logf("%d cases in %d starts", len(accepted), len(all))
		if len(accepted) < len(edges(s)) {
			t.Fatal("validation accepts fewer cases than there are options")
		}
		for i, batch := range all {
			t.Run(fmt.Sprint("start ", i), func(t *testing.T) {
				t.Parallel()
				options := merged(batch...)
				if err := s.serve(t, must.Get(s.parse(options, "")), startLimit); err != nil {
					t.Errorf("with %v: %v", options, err)
				}
			})
		}
	})
}

func TestEtcdDoesNotServeWithWhatIsRefused(t *testing.T) {
	t.Parallel()
	eachSeries(t, func(t *testing.T, s series) {
		_, refused := cases(s)
		t.Logf("%d cases", len(refused))
		for _, options := range refused {
			// etcd takes the default retention of 1h for 3.6e12 revisions, and starts, but never compacts.
			if maps.Equal(options, etcdconfig.Options{"auto-compaction-mode": "revision"}) {
				continue
			}
			t.Run(fmt.Sprint(options), func(t *testing.T) {
				t.Parallel()
				c := must.Get(s.parse(nil, ""))
				maps.Copy(c.Etcd.Options, options)
				// Most end etcd at once. A slow machine can only hide a needless refusal here, and never fails the test.
				if s.serve(t, c, 2*time.Second) == nil {
					t.Error("validation refuses these options, but etcd serves with them")
				}
			})
		}
	})
}

func TestEtcdServesUnderEveryKindOfCA(t *testing.T) {
	t.Parallel()
	eachSeries(t, func(t *testing.T, s series) {
		dir := t.TempDir()
		root := testca.Make(t, dir, "root", testca.Request{})
		for name, key := range map[string]string{"ed25519": "genpkey -algorithm ed25519", "rsa": testca.PKCS1} {
			ca := testca.Make(t, dir, name, testca.Request{Key: key, Issuer: root})
			for _, version := range []string{"TLS1.2", "TLS1.3"} {
				c := must.Get(s.parse(etcdconfig.Options{"tls-max-version": version},
					fmt.Sprintf("certs: {ca: {cert: %q, key: %q}}", ca.Cert, ca.Key)))
				if err := s.serve(t, c, startLimit); err != nil {
					t.Errorf("%s with %s: %v", name, version, err)
				}
			}
		}
	})
}
