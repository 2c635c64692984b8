package spec

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/metadata"
)

func TestDefaults(t *testing.T) {
	c := meaning(t, "c.yaml", head+members)
	wantEtcd := Etcd{
		Version: etcdconfig.DefaultVersion, Bootstrap: true, Image: "gcr.io/etcd-development/etcd:v3.6.17",
		ClientPort: 2379, PeerPort: 2380,
		Options: etcdconfig.Options{"auto-compaction-mode": "periodic", "auto-compaction-retention": "1h",
			"feature-gates": "InitialCorruptCheck=true,CompactHashCheck=true"},
	}
	if !reflect.DeepEqual(c.Etcd, wantEtcd) {
		t.Errorf("got %+v", c.Etcd)
	}
	if c.OS != FCOS || c.Platform != Metal || c.Network != (Network{Advertise: AdvertiseDNS, Firewall: true}) ||
		c.Certs.Validity != 3*365*day || c.Certs.Delivery != Push || c.Updates.Strategy != Staggered ||
		c.Members[0].Hostname != "a.etcd.test" ||
		!reflect.DeepEqual(c.Clients, []Client{{Name: Admin, Connect: ConnectNetwork, Auth: AuthCertificate}}) {
		t.Errorf("got %+v", c)
	}
}

func TestTheCorruptionCheckIsOnInEveryVersion(t *testing.T) {
	const periodic = "experimental-compact-hash-check-enabled"
	for etcd, want := range map[string][2]string{
		"{version: 3.5.30}": {periodic, "true"},
		"{version: 3.5.36, options: {--" + periodic + ": no}}":  {periodic, "false"},
		"{version: 3.6.17, options: {" + periodic + ": false}}": {"feature-gates", "InitialCorruptCheck=true"},
		"{options: {ETCD_FEATURE_GATES: compacthashcheck=off}}": {"feature-gates",
			"InitialCorruptCheck=true,CompactHashCheck=false"},
		"{version: 3.5.36}":                     {"experimental-initial-corrupt-check", "true"},
		"{image: 'mirror.test/etcd:v3.5.30-0'}": {"experimental-initial-corrupt-check", "true"},
		"{version: 3.7.4, options: {feature-gates: compacthashcheck=on}}": {"feature-gates",
			"InitialCorruptCheck=true,CompactHashCheck=true"},
	} {
		if got := meaning(t, "c.yaml", head+members+"etcd: "+etcd).Etcd.Options[want[0]]; got != want[1] {
			t.Errorf("%s: %s is %q", etcd, want[0], got)
		}
	}
}

func TestWarnings(t *testing.T) {
	const cloud = head + "platform: aws\nsshKeys: " + clustertest.SSHKey + "\n"
	for text, want := range map[string]string{
		cloud + clustertest.Numbered(3):                                           "",
		cloud + clustertest.Numbered(7):                                           "",
		cloud + clustertest.Numbered(4):                                           "an even number (4)",
		cloud + clustertest.Numbered(9):                                           "more than seven",
		cloud + "etcd: {options: {log-level: error}}\n" + clustertest.Numbered(1): "a removed member",
		head + "platform: aws\n" + members:                                        "cannot reach the members",
		cloud + "network: {cidr: 203.0.113.0/24}\n" + clustertest.Numbered(1):     "not within a private range",
	} {
		got := must.Get(Parse("c.yaml", []byte(text))).Warnings
		if len(got) != min(len(want), 1) || !strings.Contains(got.Error(), want) {
			t.Errorf("want %q, got %q for:\n%s", want, got, text)
		}
	}
}

func TestTheStarterIsValidOnEveryPlatform(t *testing.T) {
	for _, platform := range metadata.Names() {
		text := must.Get(Starter{Name: "No", Domain: "Etcd.Test.", Platform: platform, OS: "flatcar",
			Members: "null, 007,c", SSHKeys: []string{standInKey}}.Text())
		c := meaning(t, "c.yaml", string(text))
		if c.Name != "no" || c.Platform != platform || c.Members[0].Hostname != "null.etcd.test" ||
			c.Members[1].Name != "007" || !c.Etcd.VersionNamed {
			t.Errorf("got %+v from:\n%s", c, text)
		}
	}
}

func TestTheSchemaAcceptsTheExamplesAndRefusesMistakes(t *testing.T) {
	document := func(data []byte) any { return must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(data))) }
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document(must.Get(Schema()))); err != nil {
		t.Fatal(err)
	}
	schema := must.Get(compiler.Compile("schema.json"))
	for _, path := range clustertest.Examples(t) {
		if err := schema.Validate(document(asJSON(string(must.Get(os.ReadFile(path)))))); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, text := range []string{head, head + members + "os: bsd", head + members + "network: {cdir: x}",
		head + members + "etcd: {peerPort: 1}", head + members + "etcd: {options: {name: x}}"} {
		if schema.Validate(document(asJSON(text))) == nil {
			t.Errorf("accepted:\n%s", text)
		}
	}
}

// leafFields maps each field that has no fields of its own to its tag.
func leafFields(t reflect.Type, path string, into map[string]reflect.StructTag) {
	for _, f := range fieldsOf(t) {
		inner, at := f.Type, child(path, f.name)
		if inner.Kind() == reflect.Slice && !isScalar(inner.Elem()) {
			inner, at = inner.Elem(), at+"[]"
		} else if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && !isScalar(inner) {
			leafFields(inner, at, into)
		} else {
			into[at] = f.Tag
		}
	}
}

func TestTheReferenceHasEveryFieldWithItsDefaultAndChoices(t *testing.T) {
	fields := map[string]reflect.StructTag{}
	leafFields(reflect.TypeFor[Cluster](), "", fields)
	page := string(must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "docs", "reference.md"))))
	page, _, _ = strings.Cut(page, "\n## Files\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|([^|]*)\\|(.*)").FindAllStringSubmatch(page, -1) {
		name, documentedDefault, text := row[1], row[2], row[3]
		tag, ok := fields[name]
		if !ok {
			t.Errorf("%s is documented, but is no field", name)
		}
		if want := tag.Get("default"); want != "" && strings.TrimSpace(documentedDefault) != "`"+want+"`" {
			t.Errorf("%s: the default is %s, not%s", name, want, documentedDefault)
		}
		for _, choice := range choicesOf(tag) {
			if !strings.Contains(text, "`"+choice+"`") {
				t.Errorf("%s: the choice %s is not documented", name, choice)
			}
		}
		delete(fields, name)
	}
	if len(fields) > 0 {
		t.Errorf("not documented: %v", slices.Sorted(maps.Keys(fields)))
	}
}

func TestAtVersionChangesOnlyAVersionThatTheFileDoesNotName(t *testing.T) {
	running := etcdconfig.Version{Minor: 5, Patch: 32}
	for etcd, want := range map[string]etcdconfig.Version{"": running, "etcd: {version: 3.7.4}": {Minor: 7, Patch: 4}} {
		c := must.Get(must.Get(Parse("c.yaml", []byte(reachable(head+members+etcd)))).AtVersion(running))
		if c.Etcd.Image != want.Image() || (c.Etcd.Options["feature-gates"] != "") != want.HasFeatureGates() {
			t.Errorf("%q: got %+v", etcd, c.Etcd)
		}
	}
}
