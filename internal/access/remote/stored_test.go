package remote

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestWhatFormat2StoredOnAMemberIsRead(t *testing.T) {
	t.Parallel()
	output := ""
	for tag, name := range map[string]string{"record": "record.json"} {
		for line := range strings.Lines(string(must.Get(os.ReadFile("../../../testdata/format-2/member/" + name)))) {
			output += tag + "\t" + line
		}
	}
	state := must.Get(parseState(output))
	if state.Record.Cluster.ID != 0xf3c1a9e07b52d846 {
		t.Errorf("the record is %+v", state.Record)
	}
}
