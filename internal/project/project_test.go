package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

func TestTheDayChangesOnlyWarningsAndRefusals(t *testing.T) {
	c, err := spec.Parse(filepath.Join(t.TempDir(), "c.yaml"),
		[]byte("name: demo\ndomain: etcd.test\nplatform: aws\ncerts: {validity: 200d}\n"+
			"sshKeys: "+clustertest.SSHKey+"\n"+clustertest.Numbered(3)))
	if err != nil {
		t.Fatal(err)
	}
	store := secrets.Store{Cluster: c}
	onDay := func(n int) time.Time { return time.Date(2030, 1, 1+n, 0, 0, 0, 0, time.UTC) }
	if _, err := Render(store, "", onDay(0)); err != nil {
		t.Fatal(err)
	}
	for day, want := range map[int]string{149: "", 151: "expire on 2030-07-20, in 49 days"} {
		result, err := Render(store, "", onDay(day))
		if err != nil || len(result.Changes) > 0 || len(result.Warnings) != min(len(want), 1) ||
			!strings.Contains(result.Warnings.Error(), want) {
			t.Errorf("day %d: %v, with the warnings %v", day, err, result.Warnings)
		}
	}
	late := filepath.Join(t.TempDir(), "late")
	if _, err := Render(store, late, onDay(200)); err == nil || !strings.Contains(err.Error(), "certs renew") {
		t.Errorf("after expiry: %v", err)
	}
	if _, err := os.Stat(late); err == nil {
		t.Error("expired certificates were handed out")
	}
}
