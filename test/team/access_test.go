//go:build linux

package team

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestWithoutSSHTheLockFileHasTheAddresses(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(1, staggered, "network: {hostsFile: true}"))
	bed.Operator.Hook("ssh", "echo 'Permission denied (publickey).' >&2; exit 255")
	must.Succeed(t, os.CopyFS(filepath.Join(bed.Dir, "clients"), os.DirFS(bed.Out("clients"))))
	for _, flags := range []string{admin, ""} {
		bed.Console().Expect(0, "status"+flags, "via direct", "test is healthy")
	}
}
