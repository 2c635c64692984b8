package terraform

import (
	"cmp"
	"errors"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// inlineName stands for config_yaml's file in messages. Paths in it are relative
// to the working directory.
const inlineName = "config_yaml"

// open reads the query's cluster and secrets. store holds what the command line says of them.
func (q Query) open(store secrets.Store, now time.Time) (p *project.Project, err error) {
	store.File = cmp.Or(q.Secrets, store.File)
	if q.Config != "" {
		if store.Cluster, err = store.Loader().Load(q.Config); err != nil {
			return nil, err
		}
		return project.Open(store, now)
	}

	if store.Cluster, err = store.Loader().Parse(inlineName, []byte(q.ConfigYAML)); err != nil {
		return nil, err
	}
	// The text is mostly a cluster.yaml that HCL has added to, so cluster.lock
	// guards it too, unless that names another cluster.
	store.Cluster.File = "cluster.yaml"
	p, err = project.Open(store, now)
	store.Cluster.File = inlineName
	if mismatch, ok := errors.AsType[problem.Problem](err); ok && mismatch.Field == "name" {
		p, err = project.Open(store, now)
	}
	if errors.Is(err, secrets.ErrNone) {
		return nil, problem.InFile(store.Path(), secrets.ErrNone.Error(),
			"create them once with `etcdgen render FILE`, from any cluster file with the same name and certs")
	}
	return p, err
}
