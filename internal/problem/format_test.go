package problem

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestEachErrorGetsItsOwnPrefix(t *testing.T) {
	a, b := errors.New("a"), New("b", "fix b")
	const both = "error: a\nerror: b\n  hint: fix b\n"
	for name, test := range map[string]struct {
		err  error
		want string
	}{
		"list":         {List{{Msg: "a"}, {Msg: "b", Hint: "fix b"}}, both},
		"nested joins": {errors.Join(errors.Join(a), b), both},
		"wrapped join": {fmt.Errorf("m: %w", errors.Join(a, b)), "error: m: a\nerror: m: b\n  hint: fix b\n"},
		"second error": {fmt.Errorf("%w\nb\n  hint: fix b", a), both},
		"added hint":   {fmt.Errorf("%w\n  hint: fix a", a), "error: a\n  hint: fix a\n"},
		"two causes":   {fmt.Errorf("%w, then %w", a, a), "error: a, then a\n"},
		"escape codes": {New("\x1b[2J\r", "\u202e"), "error: \ufffd[2J\ufffd\n  hint: \ufffd\n"},
	} {
		if got := Format(test.err); got != test.want {
			t.Errorf("%s: got\n%swant\n%s", name, got, test.want)
		}
	}
}

func lastLineExcerpt(text string, column int) string {
	return Pos{Line: strings.Count(text, "\n") + 1, Col: column, Source: NewSource(text)}.excerpt()
}

func TestTheMarkerIsUnderTheColumn(t *testing.T) {
	dots := func(n int) string { return strings.Repeat(".", n) }
	for name, test := range map[string]struct {
		line   string
		column int
		shown  string
		indent int
	}{
		"plain":          {"a: X", 4, "a: X", 3},
		"tab":            {"a:\tX", 4, "a:    X", 6},
		"wide":           {"a: [日本, X]", 9, "a: [日本, X]", 10},
		"combining mark": {"a: [e\u0301, X]", 9, "a: [e\u0301, X]", 7},
		"control":        {"a: \x1bX", 5, "a: \ufffdX", 4},
		"past the end":   {"a:", 9, "a:", 2},
		"long":           {"a: " + dots(500) + "X" + dots(500), 504, dots(53) + "X" + dots(52), 53},
	} {
		want := "  1 | " + test.shown + "\n    | " + strings.Repeat(" ", test.indent) + "^\n"
		if got := lastLineExcerpt(test.line, test.column); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}

func TestLinesThatMayHoldCredentialsAreNotShown(t *testing.T) {
	for _, text := range []string{
		"a: -----BEGIN EC PRIVATE KEY-----\nname: demo",
		"# AGE-SECRET-KEY-1\nname: demo",
		"hunter2",
		"admin:hunter2",
		"password_hash: hunter2",
		"pasword: $6$salt$abc",
		"- {name: core, password_hash: x}",
		"- MHcCAQEEIBkgLVHWFZSk/kqU+iG1",
		"a: 0123456789abcdef0123",
		"a: 123e4567-e89b-12d3-a456-426614174000",
		"source: https://me:hunter2@example.com/",
		"source: https://example.com/?sig",
		"source: data:,hunter2",
		"- LOGIN=hunter2",
		"contents:\n  inlne: hunter2",
		"http_headers:\n- name: X\n\n# note\n  value: hunter2",
		"a: |\n  hunter:",
		"a: |\n  b: c\n\td: hunter2",
		"a: \"b\n  c: hunter2",
		"a: b\u2028c: d\ne: f",
	} {
		if got := lastLineExcerpt(text, 1); got != "" {
			t.Errorf("%q is shown as\n%s", text, got)
		}
	}
}

func TestOrdinaryLinesAreShown(t *testing.T) {
	for _, text := range []string{
		"sshKeys: [a]\nplatform: aws",
		"members:\n  - {name: etcd-1, ip: 10.0.1.7, mac: \"52:54:00:00:00:11\"}",
		"members:\n\t- name: a",
		"- path: /etc/systemd/system/etcd-member.service",
		"- contents:\n    inline: a\n  mod: 0644",
		"contents:\n  local: motd.txt",
		"passwd:\n  user:",
		`{"name":"demo"}`,
	} {
		if lastLineExcerpt(text, 1) == "" {
			t.Errorf("%q is not shown", text)
		}
	}
}
