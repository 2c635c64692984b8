package trial

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// The copies have no etcd.pull, so a member would boot in the trial that can get no user-data.
func TestANewFileThatCannotBeRenderedIsNotRehearsed(t *testing.T) {
	noise := make([]byte, 1<<14)
	must.Get(rand.NewChaCha8([32]byte{}).Read(noise))
	file := func(size int, rest string) string {
		return fmt.Sprintf("name: a\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}]\nsshKeys: [%s x%s]\n%s",
			clustertest.SSHKey, base64.StdEncoding.EncodeToString(noise[:size]), rest)
	}
	const proxy = "etcd: {pull: {proxy: 'http://proxy.example.internal:3128'}}\n"
	size := 30 + sort.Search(len(noise), func(size int) bool {
		_, err := project.Validate(must.Get(spec.Parse("prod.yaml", []byte(file(size, proxy)))), time.Now())
		return err != nil
	})
	fits, tooLarge := file(size, ""), file(size, proxy)
	if got := refusal(t, fits, tooLarge); !strings.Contains(got, "prod.yaml") || !strings.Contains(got, "over the user-data limit") {
		t.Errorf("the refusal is %q", got)
	}
	if got := refusal(t, tooLarge, fits); got != "" {
		t.Errorf("the change that mends it is refused: %s", got)
	}
}
