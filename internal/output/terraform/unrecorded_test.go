package terraform

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestEmbeddedKeysThatAreOnNoRecordGetAWarning(t *testing.T) {
	const warning = "could not be revoked"
	for _, edit := range []struct {
		delivery, from, to string
		warns              bool
	}{
		{"embedded", "{name: c}", "{name: c}, {name: d}", true},
		{"embedded", "validity: 365d", "validity: 365d, extraNames: [e.test]", true},
		{"push", "{name: c}", "{name: c}, {name: d}", false},
	} {
		store, query := rendered(t, "delivery: "+edit.delivery)
		text := strings.Replace(string(must.Get(os.ReadFile(query.Config))), edit.from, edit.to, 1)
		must.Succeed(t, os.WriteFile(query.Config, []byte(text), 0o600))
		store.Cluster = must.Get(spec.Load(query.Config))
		check := func(want bool) {
			t.Helper()
			for command, said := range map[string]string{
				"terraform":               must.Get(Answer(query, secrets.Store{}, today))["warnings"],
				"terraform with a client": must.Get(Answer(Query{Config: query.Config, Client: spec.Admin}, secrets.Store{}, today))["warnings"],
				"serve":                   warnings(must.Get(project.OpenForConfigs(store, today))),
			} {
				if strings.Contains(said, warning) != want {
					t.Errorf("%+v: %s says %q", edit, command, said)
				}
			}
		}
		check(edit.warns)
		if said := warnings(must.Get(project.Render(store, "", today)).Project); strings.Contains(said, warning) {
			t.Errorf("the render that records them says %q", said)
		}
		check(false)
	}
}
