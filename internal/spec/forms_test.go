package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// meaning is all of a cluster that a render depends on.
func meaning(t *testing.T, path, text string) Cluster {
	t.Helper()
	c, err := Parse(path, []byte(reachable(text)))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	c.source, c.root, c.positions, c.Warnings = problem.Source{}, nil, nil, nil
	return *c
}

// restyled writes text again after changing each of its nodes.
func restyled(change func(n *yaml.Node, key string)) func(string) string {
	return func(text string) string {
		var root yaml.Node
		if err := yaml.Unmarshal([]byte(text), &root); err != nil {
			panic(err)
		}
		var walk func(n *yaml.Node, key string)
		walk = func(n *yaml.Node, key string) {
			n.LineComment = ""
			change(n, key)
			for i, child := range n.Content {
				if n.Kind != yaml.MappingNode {
					walk(child, key)
				} else if i%2 == 1 {
					walk(child, n.Content[i-1].Value)
				}
			}
		}
		walk(&root, "")
		return string(must.Get(yaml.Marshal(&root)))
	}
}

func asJSON(text string) []byte {
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return must.Get(json.MarshalIndent(value, "", "\t"))
}

func inUTF16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		return must.Get(unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
	}
}

var caseless = regexp.MustCompile(
	`^(name|domain|os|platform|ip|cidr|mac|advertise|connect|hostsFile|delivery|arch|validity|every)$`)

var savedForms = map[string]func(string) string{
	"BOM":             func(s string) string { return "\ufeff" + s },
	"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"UTF-16LE":        inUTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE":        inUTF16(unicode.BigEndian, unicode.UseBOM),
	"document marks":  func(s string) string { return "%YAML 1.1\n---\n" + s + "...\n" },
	"empty documents": func(s string) string { return "---\n---\n" + s + "---\n" },
	"no last newline": strings.TrimSpace,
	"trailing spaces": func(s string) string { return strings.ReplaceAll(s, "\n", " \t\n") },
	"blank lines":     func(s string) string { return strings.ReplaceAll(s, "\n", "\n\t\n") },
	"indented":        func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
	"JSON":            func(s string) string { return string(asJSON(s)) },
	"JSON, escaped /": func(s string) string { return strings.ReplaceAll(string(asJSON(s)), "/", `\/`) },
	"anchor and merge": func(s string) string {
		return "x-base: &base " + strings.ReplaceAll(string(asJSON(s)), "\t", " ") + "\n<<: [*base]\n"
	},
	"flow style": restyled(func(n *yaml.Node, _ string) { n.Style = yaml.FlowStyle }),
	"quoted and padded": restyled(func(n *yaml.Node, _ string) {
		if n.Kind == yaml.ScalarNode {
			n.Tag, n.Value, n.Style = "!!str", " "+n.Value+"\u00a0", yaml.DoubleQuotedStyle
		}
	}),
	"upper case": restyled(func(n *yaml.Node, key string) {
		if caseless.MatchString(key) {
			n.Value = strings.ToUpper(n.Value)
		}
	}),
}

func TestEveryExampleMeansTheSameHoweverItIsSaved(t *testing.T) {
	for _, path := range clustertest.Examples(t) {
		clean := string(must.Get(os.ReadFile(path)))
		want := meaning(t, path, clean)
		for name, save := range savedForms {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				if got := meaning(t, path, save(clean)); !reflect.DeepEqual(got, want) {
					t.Errorf("got  %+v\nwant %+v", got, want)
				}
			})
		}
	}
}

func TestUsualSpellingsMeanTheSame(t *testing.T) {
	const cloud = head + "platform: aws\n"
	for pattern, spellings := range map[string][]string{
		cloud + "members: [{name: a, mac: @}]": {"52:54:00:0a:00:11",
			"52-54-00-0A-00-11", "5254.000a.0011", "5254000A0011", "52:54:0:a:0:11", "52 54 00 0a 00 11"},
		cloud + "members: [{name: a, ip: '@'}]": {"fd00::a",
			"FD00:0000:0:0:0:0:0:000A", "[fd00::a]"},
		cloud + "members: [{name: a, hostname: @}]": {"a.example.net", "A.Example.NET."},
		head + "network: {cidr: 10.0.0.0/24}\nmembers: [{name: a, ip: '@'}]": {"10.0.0.11",
			"::ffff:10.0.0.11", "10.0.0.11/24"},
		head + members + "network: {cidr: @}": {"10.0.0.0/24",
			"10.0.0.11/24", "10.0.0.0/255.255.255.0", "10.0.0.0 / 24"},
		head + members + "network: {firewall: @}": {"false", "No", "OFF", "'false'"},
		head + members + "etcd: {version: @}":     {"3.6.17", "v3.6.17", "'V3.6.17'"},
		head + members + "etcd: {clientPort: @}":  {"3379", "'3379'", "3_379", "3379.0"},
		head + members + "certs: {validity: @}": {"2y", "730d",
			"17520h", "2 years", "24mo", "1y 365d", "17520h0m0s", "P2Y"},
		head + members + "backups: {every: @}": {"90m", "1.5h",
			"1h30m", "90 min", "PT1H30M"},
		head + members + "certs: {extraNames: @}": {"[x.test]", "x.test", "[X.test., x.test]"},
		head + members + "updates: {strategy: @}": {"off", "Off", "'off'", "false"},
		head + members + "etcd: {options: {@: 5}}": {"max-wals",
			"--max-wals", "max_wals", "ETCD_MAX_WALS"},
		head + members + "etcd: {options: {pre-vote: @}}": {"true", "yes", "True"},
		head + members + "etcd: {options: {max-request-bytes: @}}": {"10000000",
			"10_000_000", "1e+07", "1.0E7"},
		head + members + "etcd: {options: {auto-compaction-retention: @}}": {"24h", "1d", "1440m"},
	} {
		want := meaning(t, "c.yaml", strings.Replace(pattern, "@", spellings[0], 1))
		for _, spelling := range spellings[1:] {
			t.Run(spelling, func(t *testing.T) {
				if got := meaning(t, "c.yaml", strings.Replace(pattern, "@", spelling, 1)); !reflect.DeepEqual(got,
					want) {
					t.Errorf("got  %+v\nwant %+v", got, want)
				}
			})
		}
	}
}

func TestOwnKeysOverrideMergedOnes(t *testing.T) {
	c := meaning(t, "c.yaml", head+"members:\n- &first {name: a, interface: eth1}\n- {<<: *first, name: b}")
	if b := c.Members[1]; b.Name != "b" || b.Interface != "eth1" {
		t.Errorf("got %+v", b)
	}
}
