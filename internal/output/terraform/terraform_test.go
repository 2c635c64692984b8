package terraform

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// badQueries maps each to a part of its error.
var badQueries = map[string]string{
	``:                                    "not one JSON object",
	`null`:                                "not one JSON object",
	`["config"]`:                          "not one JSON object",
	`{"config": "a"`:                      "not one JSON object",
	`{"config": "a"} {}`:                  "not one JSON object",
	`{}`:                                  "neither config nor config_yaml",
	`{"config": null, "config_yaml": ""}`: "neither config nor config_yaml",
	`{"config": "a", "config_yaml": "b"}`: "both",
	`{"Config": "a"}`:                     `unknown key "Config"`,
	`{"a\nb": ""}`:                        `unknown key "a\nb"`,
	`{"config": "a", "member": 1}`:        "member is not a string",
	`{"config_yaml": {"name": "SECRET"}}`: "yamlencode",
	`{"config": "name: a\nos: SECRET"}`:   "goes in config_yaml",
	`{"config":"a","secrets":"\nSECRET"}`: "are paths",
}

func TestABadQueryIsExplained(t *testing.T) {
	check := func(query, want string) {
		if _, err := ReadQuery(strings.NewReader(query)); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.50s: got %v, want %q and no value repeated", query, err, want)
		}
	}
	for query, want := range badQueries {
		check(query, want)
	}
	check(strings.Repeat(" ", maxQuery+1), "too large")
}

// FuzzReadQuery wants a short line of plain text for an error, and otherwise
// just what a plain reading of the JSON gives.
func FuzzReadQuery(f *testing.F) {
	for query := range badQueries {
		f.Add(query)
	}
	f.Add(`{"config": "cluster.yaml", "secrets": "s.yaml", "member": "a", "client": "admin"}`)
	f.Add("\ufeff" + `{"config_yaml": "\"name\": \"a\"\n\u003c\ud800", "member": null}` + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ReadQuery(strings.NewReader(text))
		if err != nil {
			if line := problem.OneLine(err); len(line) > 500 ||
				strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Fatalf("the error is %q", line)
			}
			return
		}
		var plain map[string]any
		if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &plain); err != nil {
			t.Skip("a number that a later value replaces may be out of range")
		}
		value := func(key string) string { s, _ := plain[key].(string); return s }
		want := Query{value("config"), value("config_yaml"), value("secrets"), value("member"), value("client")}
		if got != want || (got.Config == "") == (got.ConfigYAML == "") {
			t.Fatalf("got %+v, want %+v with one config", got, want)
		}
	})
}

func TestOnlyTheExpiryWarningChangesWithTheDay(t *testing.T) {
	const day = 24 * time.Hour
	first := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	query := Query{Config: filepath.Join(t.TempDir(), "cluster.yaml"), Client: spec.Admin}
	if err := os.WriteFile(query.Config,
		[]byte("{name: a, domain: b.test, platform: aws, certs: {validity: 365d}, members: [{name: c}]}"),
		0o600); err != nil {
		t.Fatal(err)
	}
	c, err := spec.Load(query.Config)
	if err == nil {
		_, err = project.Render(secrets.Store{Cluster: c}, "", first)
	}
	if err != nil {
		t.Fatal(err)
	}
	want, err := Answer(query, secrets.Store{}, first)
	if err != nil || !strings.HasPrefix(want["warnings"], "sshKeys: ") {
		t.Fatalf("want a warning that names no path, got %q, %v", want["warnings"], err)
	}

	for days, expiryWarning := range map[time.Duration]bool{1: false, 274: false, 276: true, 364: true} {
		got, err := Answer(query, secrets.Store{}, first.Add(days*day))
		if err != nil {
			t.Fatal(err)
		}
		var warned bool
		got["warnings"], _, warned = strings.Cut(got["warnings"], "\nthe certificates expire on 2031-01-01")
		if warned != expiryWarning || !maps.Equal(got, want) {
			t.Errorf("day %d: warned = %v, the rest equal = %v", days, warned, maps.Equal(got, want))
		}
	}
	if _, err := Answer(query, secrets.Store{}, first.Add(365*day)); err == nil ||
		!strings.Contains(err.Error(), "certs renew") {
		t.Errorf("expired certificates give %v", err)
	}
}
