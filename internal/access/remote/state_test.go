//go:build linux

package remote

import (
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestInspectDescribesTheMachineAndSendsNoKey(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	if state := m.inspect(s); state.Name() != "" || state.HasData || state.Hold != "" {
		t.Errorf("a blank machine is %+v", state)
	}

	const hosts = "10.0.0.1\tetcd-1\nflag\theld\n"
	for path, content := range map[string]string{
		member.EtcdEnv:   "ETCD_NAME=etcd-1",
		member.ListenEnv: "PRIVATE_IP=fd00::1\nETCD_LISTEN_CLIENT_URLS=https://[fd00::1]:2379,https://[::1]:2379\n",
		member.CACert:    "first\nsecond\n", member.PeerKey: "SECRET", member.ServerKey: "SECRET",
		member.Hosts: hosts, member.EtcdData + "/wal/0.wal": "",
	} {
		m.write(path, content)
	}
	state := m.inspect(s)
	host, port := state.ClientListener()
	if state.Name() != "etcd-1" || host != "fd00::1" || port != 2379 || state.CA != "first\nsecond\n" ||
		state.Hosts != hosts || state.Hold != "" || !state.HasData || !state.Active || state.Restarts != 2 {
		t.Errorf("got %+v", state)
	}
	if strings.Contains(must.Get(s.call(t.Context(), "inspect")), "SECRET") {
		t.Error("a key left the machine")
	}
	if calls := m.calls(); strings.Contains(calls, "systemctl") {
		t.Errorf("it ran:\n%s", calls)
	}
}

func TestHoldsAndRecordsAreReplacedWholeOrNotAtAll(t *testing.T) {
	m := newMachine(t)
	s, ctx := m.login(), t.Context()
	record := member.Record{Cluster: member.Lineage{ID: 0xab}, AppliedBy: `a "b"@$c\n`}
	must.Succeed(t, s.Hold(ctx, member.HeldForReset), s.WriteRecord(ctx, record))

	// Every write to /dev/full fails as on a full disk.
	for _, path := range []string{member.HoldFile, member.RecordFile} {
		must.Succeed(t, os.Symlink("/dev/full", m.root+path+".new"))
	}
	wantCommandError(t, s.Hold(ctx, member.HeldAsRemoved), "cannot write")
	wantCommandError(t, s.WriteRecord(ctx, member.Record{}), "cannot write")
	state := m.inspect(s)
	if state.Hold != member.HeldForReset || !reflect.DeepEqual(state.Record, record) {
		t.Errorf("after the failed writes, the state is %+v", state)
	}

	must.Succeed(t, s.Hold(ctx, member.HeldAsRemoved), s.LiftHold(ctx))
	if hold := m.inspect(s).Hold; hold != "" {
		t.Errorf("the lifted hold is %q", hold)
	}
	m.write(member.HoldFile, "")
	if hold := m.inspect(s).Hold; hold != member.HeldWithoutReason {
		t.Errorf("an empty hold file is read as %q", hold)
	}
}

func TestNothingIsWrittenBelowAnUnmountedDataDisk(t *testing.T) {
	m := newMachine(t)
	s, ctx := m.login(), t.Context()
	m.write(member.UnitDir+"var-lib-etcd.mount", "")
	wantCommandError(t, s.Hold(ctx, member.HeldForReset), "not mounted")
	wantCommandError(t, s.WriteRecord(ctx, member.Record{}), "not mounted")
	// What is left of a refused snapshot must not be taken for requests.
	const snapshot = " =fail\n =fail\n"
	wantCommandError(t, s.Receive(ctx, strings.NewReader(snapshot), int64(len(snapshot)), sumOf(snapshot)), "")
	if _, err := os.Stat(m.root + member.DataDir); err == nil || !m.inspect(s).Unmounted {
		t.Error("the data directory was created, or the missing disk was not reported")
	}
}

func sumOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestAReceivedSnapshotIsChecked(t *testing.T) {
	s := newMachine(t).login()
	snapshot := strings.Repeat("\x00\xff =fail\n", 20_000)
	size := int64(len(snapshot))
	must.Succeed(t, s.Receive(t.Context(), strings.NewReader(snapshot), size, sumOf(snapshot)))
	wantCommandError(t, s.Receive(t.Context(), strings.NewReader(snapshot), size, sumOf("other")), "damaged")
}

func TestPullChecksTheImagesVersion(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	m.write(member.EtcdEnv, "RUNTIME=podman\n")
	m.fake("podman", `case "$*" in
'image inspect'*) exit 1 ;;
pull*missing) echo 'manifest unknown' && exit 1 ;;
run*) echo 'etcd Version: 3.6.4' ;;
esac`)
	must.Succeed(t, s.FetchImage(t.Context(), withImage("r.test/etcd", "3.6.4")))
	if err := s.FetchImage(t.Context(), withImage("r.test/etcd", "3.6.17")); err == nil {
		t.Error("an image without a version in its tag passed for another patch release")
	}
	wantCommandError(t, s.FetchImage(t.Context(), withImage("r.test/missing", "3.6.17")), "manifest unknown")
	err := s.FetchImage(t.Context(), withImage("r.test/etcd", "3.5.36"))
	if err == nil || !strings.Contains(err.Error(), "3.6.4") {
		t.Errorf("got %v", err)
	}
}

func withImage(image, version string) *spec.Cluster {
	text := "name: a\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}]\n" +
		"etcd: {image: " + image + ", version: " + version + "}"
	return must.Get(spec.Parse("cluster.yaml", []byte(text)))
}
