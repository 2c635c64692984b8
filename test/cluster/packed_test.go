//go:build linux

package cluster

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/templates"
)

// The testbed's platforms have no limit, so the script comes from a crowded config for another.
func TestTheShortenedScriptFoundsAndJoins(t *testing.T) {
	t.Parallel()
	const path = "/usr/local/bin/etcd-member"
	crowded := must.Get(spec.Parse("c.yaml", []byte(metal(false, []int{1}, "platform: aws"))))
	for range 500 {
		crowded.SSHKeys = append(crowded.SSHKeys, rand.Text())
	}
	var script string
	for _, file := range must.Get(render.New(crowded,
		must.Get(secrets.New(crowded, time.Now()))).Machine(crowded.Members[0])).Files {
		if file.Path == path {
			script = file.Content
		}
	}
	if script == "" || strings.Contains(script, "data_dir") {
		t.Fatalf("the script is not shortened:\n%s", script)
	}

	bed := testbed.New(t, embedded(3))
	first, second, third := three(bed)
	for _, m := range bed.Members() {
		m.Provision()
		m.WriteFile(path, script, 0o755)
	}
	third.WriteFile(path, templates.Read("scripts/etcd-member-placeholder"), 0o755)
	testbed.PowerOn(first, second, third)

	t.Log("the placeholder gives way to the script that apply would deliver")
	third.WaitForJournal("waiting: no certificates", "run etcdgen apply")
	third.WriteFile(path+".new", script, 0o755)
	third.MustRun("mv", path+".new", path)
	bed.WaitForVoters(first, second, third)
	checkOneCluster(t, first, second, third)
}
