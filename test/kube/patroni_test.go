//go:build linux

package kube_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// lendPostgres puts its whole installation where a user other than root can run it. Like lend, it comes before the testbed.
func lendPostgres(t *testing.T) (bin string) {
	netlab.Isolated(t)
	netlab.Need(t, "patroni", "initdb")
	if layout.OnlyRoot() {
		netlab.Unavailable(t, "PostgreSQL needs a user other than root")
	}
	dir := must.Get(os.MkdirTemp("", "postgres"))
	prefix := filepath.Dir(filepath.Dir(must.Get(filepath.EvalSymlinks(must.Get(exec.LookPath("initdb"))))))
	must.Succeed(t, syscall.Mount(prefix, dir, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(dir, syscall.MNT_DETACH), os.Remove(dir)) })
	return dir + "/bin"
}

const patroniConfig = `scope: shop
name: db-1
restapi: {listen: "127.0.0.1:8008", connect_address: "127.0.0.1:8008"}
etcd3:
  hosts: %q
  protocol: https
  cacert: /home/core/etcd/ca.crt
  cert: /home/core/etcd/client.crt
  key: /home/core/etcd/client.key
  username: patroni
  password: %q
bootstrap: {dcs: {loop_wait: 2, retry_timeout: 30, ttl: 90}, initdb: [no-sync]}
postgresql:
  bin_dir: %q
  data_dir: /home/core/data
  listen: "127.0.0.1:5432"
  connect_address: "127.0.0.1:5432"
  parameters: {unix_socket_directories: /home/core, dynamic_shared_memory_type: mmap}
  authentication: {superuser: {username: core}, replication: {username: core}}
`

func (k kubernetes) sharesWithPatroni(t *testing.T) {
	host := k.Operator
	must.Succeed(t, os.CopyFS(host.Path("/home/core/etcd"), os.DirFS(k.Out("clients", "patroni"))))
	host.WriteFile("/home/core/patroni.yaml", fmt.Sprintf(patroniConfig,
		strings.ReplaceAll(strings.Join(k.Cluster.Endpoints(), ","), "https://", ""),
		read(t, k.Out("clients", "patroni", "password")), k.postgres), 0o600)
	host.MustRun("chown", "-R", "core", "/home/core")
	background(t, host, "/usr/bin/setpriv", "--reuid=core", "--regid=core", "--clear-groups",
		"env", "-C", "/home/core", "HOME=/home/core", "patroni", "patroni.yaml")
	k.Eventually("Patroni to lead", succeeds(host, "curl", "-sSf", "http://127.0.0.1:8008/leader"))

	t.Log("it sees, through its watch, what another of its clients writes")
	host.MustRun("patronictl", "-c", "/home/core/patroni.yaml", "edit-config", "--force", "--set", "loop_wait=3")
	k.Eventually("Patroni to take the setting", func() error {
		if config := host.MustRun("curl", "-sS", "http://127.0.0.1:8008/config"); !strings.Contains(config, `"loop_wait": 3`) {
			return errors.New(config)
		}
		return nil
	})
	must.Succeed(t, k.Members()[0].Ask(func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, "/service/shop/leader")
		if err == nil && (reply.Count != 1 || string(reply.Kvs[0].Value) != "db-1") {
			return fmt.Errorf("etcd holds %v", reply.Kvs)
		}
		return err
	}))

	for client, others := range map[string]string{"patroni": "/registry/", "kube-apiserver": "/service/"} {
		result := host.Run("bash", "-c", `. "$0"; "$1" get --prefix "$2"`,
			k.Out("clients", client, "etcdctl.env"), testbed.Program("etcdctl", "3.6"), others)
		if result.Stdout != "" || !strings.Contains(result.Stderr, "permission denied") {
			t.Errorf("%s reads %s: %+v", client, others, result)
		}
	}
	k.kubectl("create", "configmap", "beside-patroni")
	if log := read(t, k.log); strings.Contains(log, "permission denied") {
		t.Errorf("the API server lacks a right:\n%s", log)
	}
}
