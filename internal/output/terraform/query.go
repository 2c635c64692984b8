// Package terraform speaks the protocol of Terraform's external data source: one
// JSON object of strings in, and one out.
//
// Terraform reads at every plan, from any checkout and many times at once, so
// nothing here writes, and the result does not depend on where the files lie.
package terraform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// A Query is the data source's "query". An empty field was not given.
type Query struct {
	// Exactly one of Config, a path, and ConfigYAML is set.
	Config, ConfigYAML string
	Secrets            string
	Member, Client     string
}

// maxQuery holds the largest cluster file, with each byte as a \u escape.
const maxQuery = 7 * yamltext.MaxSize

const queryHint = `send one such as {"config": "cluster.yaml"}`

// ReadQuery reads and checks a query. Its errors repeat no value, since a key may
// have been pasted in place of a path.
func ReadQuery(r io.Reader) (Query, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxQuery+1))
	if err != nil {
		return Query{}, fmt.Errorf("reading the query: %w", err)
	}
	if len(data) > maxQuery {
		return Query{}, problem.New("the query is too large", "a cluster file is at most 1 MiB")
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &given) != nil || given == nil {
		return Query{}, problem.New("the query on stdin is not one JSON object", queryHint)
	}

	var q Query
	fields := map[string]*string{"config": &q.Config, "config_yaml": &q.ConfigYAML, "secrets": &q.Secrets,
		"member": &q.Member, "client": &q.Client}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		field, known := fields[key]
		switch {
		case !known:
			return Query{}, problem.New(fmt.Sprintf("the query has the unknown key %+.30q", key),
				"its keys are "+strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		case json.Unmarshal(given[key], field) != nil:
			return Query{}, problem.New("the query's "+key+" is not a string",
				"pass a cluster that is built in HCL as config_yaml = yamlencode(...)")
		case key != "config_yaml" && strings.ContainsAny(*field, "\r\n"):
			return Query{}, problem.New("the query's "+key+" has several lines",
				"config and secrets are paths; the text of a cluster file goes in config_yaml")
		}
	}
	switch {
	case q.Config == "" && q.ConfigYAML == "":
		return Query{}, problem.New("the query has neither config nor config_yaml", queryHint)
	case q.Config != "" && q.ConfigYAML != "":
		return Query{}, problem.New("the query has both config and config_yaml", "give one of them")
	}
	return q, nil
}

// inlineName stands for config_yaml's file in messages. Paths in it are relative
// to the working directory.
const inlineName = "config_yaml"

// open reads the query's cluster and secrets. store holds what the command line says of them.
func (q Query) open(store secrets.Store, now time.Time) (p *project.Project, err error) {
	store.File = cmp.Or(q.Secrets, store.File)
	open := project.OpenForConfigs
	if q.Client != "" {
		open = project.OpenForKeys
	}
	if q.Config != "" {
		if store.Cluster, err = store.Loader().Load(q.Config); err != nil {
			return nil, err
		}
		return open(store, now)
	}

	loader := store.Loader()
	loader.NullIsAbsent = true
	if store.Cluster, err = loader.Parse(inlineName, []byte(q.ConfigYAML)); err != nil {
		return nil, err
	}
	// The text is mostly a cluster.yaml that HCL has added to, so cluster.lock
	// guards it too, unless that names another cluster.
	store.Cluster.File = "cluster.yaml"
	p, err = open(store, now)
	store.Cluster.File = inlineName
	if mismatch, ok := errors.AsType[problem.Problem](err); ok && mismatch.Field == "name" {
		p, err = open(store, now)
	}
	if errors.Is(err, secrets.ErrNone) {
		return nil, problem.InFile(store.Path(), secrets.ErrNone.Error(),
			"create them once with `etcdgen render FILE`, from any cluster file with the same name and certs")
	}
	return p, err
}
