//go:build linux

package backup

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestCtrlCOrAClosedPipeLeavesNoCopyOfTheData(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(1))
	bed.Boot()
	// A member's database file is one of the sources that need a working copy.
	bed.Members()[0].MustRun("sh", "-ec",
		"systemctl stop etcd-member; cp "+member.EtcdData+"/snap/db bare.db; systemctl start etcd-member; mkdir temp")
	temp := filepath.Join(bed.Dir, "temp")
	run := bed.Operator.Command("etcdgen", testbed.Words("restore FILE --from bare.db")...)
	run.Env = append(run.Env, "TMPDIR="+temp)
	defer must.Get(run.StdinPipe()).Close()
	stderr := bufio.NewReader(must.Get(run.StderrPipe()))
	must.Succeed(t, run.Start())
	for said := ""; !strings.HasSuffix(said, "[y/N]"); {
		more, err := stderr.ReadString(']')
		if said += more; err != nil {
			t.Fatalf("it has asked nothing: %v\n%s", run.Wait(), said)
		}
	}
	copies := func() []string { return must.Get(filepath.Glob(temp + "/*/*.db")) }
	if len(copies()) == 0 {
		t.Error("there is no working copy")
	}
	must.Succeed(t, run.Process.Signal(os.Interrupt))
	if err := run.Wait(); err == nil || len(copies()) > 0 {
		t.Errorf("it has ended with %v, and left %v", err, copies())
	}

	t.Log("a plan that nobody can read is not carried out")
	reader, closed, err := os.Pipe()
	must.Succeed(t, err, reader.Close())
	defer closed.Close()
	for _, stream := range []string{"stdout", "both"} {
		run = bed.Operator.Command("etcdgen", testbed.Words("restore FILE --from bare.db --yes")...)
		if run.Env, run.Stdout = append(run.Env, "TMPDIR="+temp), closed; stream == "both" {
			run.Stderr = closed
		}
		err := run.Run()
		if left := must.Get(filepath.Glob(temp + "/etcdgen-*")); err == nil || len(left) > 0 {
			t.Errorf("with %s closed it has ended with %v, and left %v", stream, err, left)
		}
	}
	bed.Members()[0].MustRun("sh", "-c", "! ls "+member.StateDir+" | grep aside")
}
