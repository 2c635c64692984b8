package agekeys

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/plugin"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAPINIsAskedForOnceWhetherItIsRightOrWrong(t *testing.T) {
	dir := t.TempDir()
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "../testutil/age-plugin-test").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("PATH", dir)
	t.Setenv("TEST_PLUGIN_PIN", "1234")
	defer func(before func() *plugin.ClientUI) { terminal = before }(terminal)

	for pin, wantUses := range map[string]int{"1234": 3, "4321": 1} {
		log, asked := filepath.Join(dir, pin), 0
		t.Setenv("TEST_PLUGIN_LOG", log)
		terminal = func() *plugin.ClientUI {
			return &plugin.ClientUI{RequestValue: func(string, string, bool) (string, error) { asked++; return pin, nil }}
		}
		file := string(must.Get(exec.Command("age-plugin-test", "generate").Output()))
		for range 3 {
			var sealed bytes.Buffer
			must.Succeed(t, must.Get(age.Encrypt(&sealed, must.Get(Programs{}.Recipient(strings.Fields(file)[2])))).Close())
			_, err := age.Decrypt(&sealed, must.Get(Programs{}.Identity(strings.Fields(file)[3])))
			if failure, failed := errors.AsType[problem.Problem](err); pin == "1234" && err != nil ||
				pin != "1234" && (!failed || !strings.Contains(failure.Msg, "wrong PIN")) {
				t.Errorf("with the PIN %s: %v", pin, err)
			}
		}
		if uses := bytes.Count(must.Get(os.ReadFile(log)), []byte("\n")); asked != 1 || uses != wantUses {
			t.Errorf("the PIN %s was asked for %d times, and tried %d times", pin, asked, uses)
		}
	}
}
