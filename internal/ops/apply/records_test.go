package apply

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// With --wait, a run reads the records minutes after the cluster file.
func TestANameThatIsAddedWhileARunWaitsHasNotLeftTheFile(t *testing.T) {
	t.Parallel()
	const head = "name: demo\ndomain: etcd.test\nplatform: vultr\n"
	const cluster = head + "members: [{name: a}]\n"
	for name, edited := range map[string]string{
		"client": cluster + "clients: [{name: web}]\n",
		"member": head + "members: [{name: a}, {name: b}, {name: c}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "cluster.yaml")
			render := func(text string) *fleet.Fleet {
				must.Succeed(t, os.WriteFile(path, []byte(text), 0o644))
				store := secrets.Store{Cluster: must.Get(spec.Load(path))}
				s := must.Get(project.Render(store, "", time.Now())).Secrets
				return &fleet.Fleet{Cluster: store.Cluster, Store: store, Secrets: s, Machines: &fleet.Machines{}}
			}
			due := func(f *fleet.Fleet) (int, error) {
				r := &Records{}
				if err := r.readAccess(t.Context(), f); err != nil {
					return 0, err
				}
				entries, _ := r.Access.Surplus()
				return len(entries), nil
			}
			waiting := render(cluster)
			must.Succeed(t, waiting.Store.RecordGenerations(history.Locked{Confirmed: history.ID{Number: 1, Digest: "ab"}}))

			render(cluster + "etcd: {options: {log-level: debug}}\n")
			if _, err := due(waiting); err != nil {
				t.Errorf("an edit that adds no name stops the run: %v", err)
			}
			render(edited)
			if count, _ := due(waiting); count > 0 {
				t.Error("the run would revoke keys that were just rendered")
			}
			if must.Get(due(render(cluster))) == 0 {
				t.Error("a name that has really left the file is not revoked")
			}
		})
	}
}
