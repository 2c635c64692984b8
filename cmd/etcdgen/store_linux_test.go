package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A restore that was cut off is known again by its choice. With another answer it must start over.
func TestTheAnswerToWhichClusterIsPartOfTheChoice(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = terminal
	namesake := func(id member.ID) *s3store.History {
		return &s3store.History{ID: id, Series: []*s3store.Series{{Snapshots: []s3store.Snapshot{{Revision: 1}}}}}
	}
	catalog := &pitr.Catalog{Histories: []*s3store.History{namesake(0xa), namesake(0xb)}}
	for answer, want := range map[string]member.ID{"1": 0xa, "b": 0xb} {
		flags, cmd := &storeFlags{}, &cobra.Command{}
		cmd.SetIn(strings.NewReader(answer))
		cmd.SetErr(io.Discard)
		if point := must.Get(flags.choose(cmd, catalog, false)); point.History.ID != want || flags.choice.History != want {
			t.Errorf("the answer %s takes the cluster %s, and the choice names %s", answer, point.History.ID, flags.choice.History)
		}
	}
}
