//go:build lab

package lab

import (
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestARealImageGetsTheConfigUnchanged(t *testing.T) {
	const config = `{"ignition": {"version": "3.4.0"}, "passwd": {"users": [{"name": "core"}]}}`
	wrapper, report, err := ignition.Parse([]byte(withAdditions(t, config)))
	if err != nil {
		t.Fatal(err, report)
	}
	merged, err := dataurl.DecodeString(*wrapper.Ignition.Config.Merge[0].Source)
	must.Succeed(t, err)
	if string(merged.Data) != config {
		t.Errorf("the config became %s", merged.Data)
	}
}
