package ssh

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
)

func TestTheHostIsNoOptionAndTheWordsStayWords(t *testing.T) {
	words := []string{"printf", "[%s]", "it's", "$HOME `id` *", ""}
	args := Login{SSH: spec.SSH{User: "ops", Jump: "a,b"}, Host: "-host"}.command(words).Args
	options, rest := strings.Join(args[:len(args)-3], " "), args[len(args)-3:]
	if !slices.Equal(rest[:2], []string{"--", "-host"}) || !strings.Contains(options, "BatchMode=yes -l ops -J a,b") {
		t.Fatalf("got %q", args)
	}
	if got, err := exec.Command("sh", "-c", rest[2]).Output(); err != nil || string(got) != "[it's][$HOME `id` *][]" {
		t.Errorf("a shell makes it %q, %v", got, err)
	}
}

func TestWithoutSettingsTheUsersConfigDecides(t *testing.T) {
	for _, arg := range (Login{Host: "a", Interactive: true}).command([]string{"true"}).Args {
		if arg == "-l" || arg == "-J" || strings.Contains(arg, "BatchMode") || strings.Contains(arg, "HostKey") {
			t.Errorf("ssh is given %s", arg)
		}
	}
}
