package cli

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// commandsWith maps each command that has the flag to its usage line.
func commandsWith(t *testing.T, flag string, path ...string) map[string]string {
	found := map[string]string{}
	help := run(t, ".", append(slices.Clip(path), "--help")...)
	above, flags, _ := strings.Cut(help, "\nFlags:\n")
	if strings.Contains(flags, " "+flag+" ") {
		found[strings.Join(path, " ")] = regexp.MustCompile(`Usage:\n(.*)`).FindStringSubmatch(help)[1]
	}
	_, list, _ := strings.Cut(above, " Commands:\n")
	for _, m := range regexp.MustCompile(`(?m)^  ([a-z]+) `).FindAllStringSubmatch(list, -1) {
		for name, usage := range commandsWith(t, flag, append(slices.Clip(path), m[1])...) {
			found[name] = usage
		}
	}
	return found
}

func TestEveryCommandWithJSONAlsoRefusesInJSON(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeCluster(t, dir, clusterOf(1)+"bogus: 1\n")
	commands := commandsWith(t, "--json")
	if len(commands) < 8 {
		t.Fatalf("found only %v", commands)
	}
	refusal := func(code int, args ...string) (refusal problem.Refusal) {
		cmd := command(dir, args...)
		stdout, _ := cmd.Output()
		if err := json.Unmarshal(stdout, &refusal); err != nil || cmd.ProcessState.ExitCode() != code || refusal.Error == "" {
			t.Fatalf("etcdgen %v: %s, %v, with %q", args, cmd.ProcessState, err, stdout)
		}
		return refusal
	}
	for name, usage := range commands {
		args := strings.Fields(name)
		refusal(2, append(slices.Clip(args), "--no-such-flag", "--json")...)
		if strings.Contains(usage, "OLD NEW") {
			args = append(args, "cluster.yaml", "cluster.yaml")
		} else if !strings.HasSuffix(usage, "[FILE] [flags]") {
			continue
		}
		if p := refusal(1, append(args, "--json")...).Problems[0]; p.File != "cluster.yaml" || p.Line == 0 || p.Field != "bogus" || p.Hint == "" {
			t.Errorf("etcdgen %s: %+v", name, p)
		}
	}
	for flags, isJSON := range map[string]bool{
		"--json=false": false, "--wrong --json=1": true, "--wrong --json --json=false": false, "--wrong -- --json": false,
		"--json=false --wrong --json=T": true, "--json --wrong --json=0": false,
	} {
		if stdout, _ := command(dir, strings.Fields("render "+flags)...).Output(); (len(stdout) > 0) != isJSON {
			t.Errorf("with %s, a refusal prints %q", flags, stdout)
		}
	}
}
