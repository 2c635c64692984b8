package history

import (
	"os"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAStoredGenerationTellsItsSeries(t *testing.T) {
	for format, want := range map[string]int{"format-5": 0, "format-6": 6} {
		path := "../../testdata/" + format + "/member/generations/000000002-1b95549a8e322aaae11812c3911615de.json"
		g := must.Get(Parse(must.Get(os.ReadFile(path))))
		if got := (Members{{IDs: []ID{g.ID}, Newest: g}}).Series(); got != want {
			t.Errorf("%s has the series %d, and not %d", format, got, want)
		}
	}
}
