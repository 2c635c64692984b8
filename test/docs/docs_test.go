//go:build linux

// Package docs holds the manual to the product: its YAML renders, its commands
// run, and its links lead somewhere.
package docs

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func forEachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	root := clustertest.Root()
	for _, path := range append(must.Get(filepath.Glob(filepath.Join(root, "docs", "*.md"))),
		filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			check(t, path, string(must.Get(os.ReadFile(path))))
		})
	}
}

type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func blocksOf(page string) []block {
	var blocks []block
	for _, m := range fenced.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{m[1], m[2]})
	}
	return blocks
}

// baseCluster is what a page's YAML is laid over, unless it is a whole file.
const baseCluster = `name: prod
domain: etcd.test
network: {cidr: 10.20.0.0/24}
sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY]
members:
  - {name: etcd-1, ip: 10.20.0.11, mac: "52:54:00:00:00:11"}
  - {name: etcd-2, ip: 10.20.0.12, mac: "52:54:00:00:00:12"}
  - {name: etcd-3, ip: 10.20.0.13, mac: "52:54:00:00:00:13"}
`

func whole(t *testing.T, fragment string) string {
	t.Helper()
	var base, fields map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(fragment), &fields); err != nil {
		t.Fatalf("%v in:\n%s", err, fragment)
	}
	if _, named := fields["name"]; named {
		return fragment
	}
	if err := yaml.Unmarshal([]byte(baseCluster), &base); err != nil {
		t.Fatal(err)
	}
	maps.Copy(base, fields)
	return string(must.Get(yaml.Marshal(base)))
}

func TestTheYAMLRenders(t *testing.T) {
	forEachPage(t, func(t *testing.T, _, page string) {
		for _, b := range blocksOf(page) {
			if b.language != "yaml" {
				continue
			}
			c, err := spec.Parse("cluster.yaml", []byte(whole(t, b.text)))
			if err == nil {
				_, err = project.Validate(c, time.Now())
			}
			if err != nil {
				t.Errorf("%v\nin:\n%s", err, b.text)
			}
		}
	})
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func anchorsOf(page string) []string {
	var anchors []string
	for _, m := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors,
			regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(m[1]), " ", "-"), ""))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	readme := string(must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "README.md"))))
	forEachPage(t, func(t *testing.T, path, page string) {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readme, name+")") {
			t.Error("the README does not list this page")
		}
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if m[2] != "" && !slices.Contains(anchorsOf(string(must.Get(os.ReadFile(target)))), m[2]) {
				t.Errorf("%s has no heading for #%s", target, m[2])
			}
		}
	})
}

// Git ignores secrets/, and nothing else beside the cluster file.
func TestTheExamplesKeepKeysWhereGitIgnoresThem(t *testing.T) {
	keyFile := regexp.MustCompile(`(?:age-keygen -o|--identity|[{,] ?(?:credentials|auth|key):) ([\w/-]+\.\w+)`)
	forEachPage(t, func(t *testing.T, _, page string) {
		for _, m := range keyFile.FindAllStringSubmatch(page, -1) {
			if !strings.HasPrefix(m[1], "secrets/") {
				t.Errorf("after %q, `git add .` would take the key", m[0])
			}
		}
	})
}
