package templates_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/templates"
)

// etcd refuses everyone for a list that it cannot read, and apply replaces one.
func TestALiveMemberDoesNotPassOverADamagedRevocationList(t *testing.T) {
	t.Parallel()
	netlab.NeedLinux(t, "bash", "sync")
	testca.Need(t)
	dir, kept := t.TempDir(), revocationList(credentials.Serials{"01", "02"})
	for path, content := range map[string]string{
		"run/etcd-live": strings.NewReplacer("=/etc/", "="+dir+"/etc/", "=/var/", "="+dir+"/var/",
			"=/run/", "="+dir+"/run/").Replace(templates.Read("scripts/etcd-live")),
		"run/etcd-member":                      "#!/bin/sh\n",
		"etc/etcd/etcd.env":                    "",
		"etc/etcd/tls/revoked.der":             string(revocationList(credentials.Serials{"01"})),
		"var/lib/etcd/etcdgen/tls/revoked.der": string(kept[:len(kept)-1]),
	} {
		path = filepath.Join(dir, path)
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
	}
	if output, err := exec.CommandContext(t.Context(), "bash", dir+"/run/etcd-live").CombinedOutput(); err != nil {
		t.Fatalf("got %q and %v", output, err)
	}
	if got, err := credentials.ParseList(must.Get(os.ReadFile(dir + "/etc/etcd/tls/revoked.der"))); err == nil {
		t.Errorf("it refuses only %v", got)
	}
}
