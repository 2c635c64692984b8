package spec

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

// head is two lines, so what a test adds starts on line 3.
const (
	head    = "name: demo\ndomain: etcd.test\n"
	members = "members: [{name: a, ip: 10.0.0.11}]\n"
)

// reachable gives a file on metal that starts with head the login that push needs.
func reachable(text string) string {
	if !strings.HasPrefix(text, head) || strings.Contains(text, "platform:") && !strings.Contains(text, "platform: metal") {
		return text
	}
	return clustertest.WithLogin(text)
}

func problemsOf(t testing.TB, text string) problem.List {
	t.Helper()
	_, err := Parse("c.yaml", []byte(reachable(text)))
	var problems problem.List
	if !problems.Absorb(err) {
		t.Fatalf("want problems, got %v", err)
	}
	return problems
}

func TestEachFaultGetsOnePlacedProblem(t *testing.T) {
	with := func(line string) string { return head + line + "\n" + members }
	list := func(entries ...string) string { return head + "members:\n- " + strings.Join(entries, "\n- ") + "\n" }
	option := func(version, line string) string {
		return with("etcd:\n  version: " + version + "\n  options:\n    " + line)
	}
	for name, test := range map[string]struct{ text, summary, hint string }{
		"misspelt field":      {with("netwok: {}"), "3:1: netwok: unknown field", "did you mean network?"},
		"field in snake case": {with("ssh_keys: []"), "3:1: ssh_keys: unknown field", "did you mean sshKeys?"},
		"misplaced field":     {with("clientPort: 1"), "3:1: clientPort: unknown field", "etcd.clientPort"},
		"misspelt required": {"nane: demo\ndomain: etcd.test\nplatform: aws\n" + members, "1:1: nane: unknown field",
			"did you mean name?"},
		"no name":        {"domain: etcd.test\nplatform: aws\n" + members, "1:1: name: is required", "add it"},
		"no domain":      {"name: demo\nplatform: aws\n" + members, "1:1: domain: is required", "advertise"},
		"no members":     {head + "members: []", "3:1: members: no member is listed", "list one"},
		"member as text": {list("a"), "4:3: members[0]: expected fields", "name:"},
		"path as name": {list("{name: ../a, ip: 10.0.0.1}"), `4:10: members[0].name: "../a" is not a DNS label`,
			"hyphens"},
		"duplicate name": {list("{name: a, ip: 10.0.0.1}", "{name: A, ip: 10.0.0.2}"),
			"5:10: members[1].name: duplicate: a is also members[0].name, on line 4", "unique value"},
		"duplicate address": {list("{name: a, ip: 'fd00::1'}", "{name: b, ip: 'FD00:0::1'}"),
			"5:17: members[1].ip: duplicate: fd00::1", "unique value"},
		"duplicate MAC": {list("{name: a, ip: 10.0.0.1, mac: 52-54-00-AA-00-11}",
			"{name: b, ip: 10.0.0.2, mac: 5254.00aa.0011}"), "5:32: members[1].mac: duplicate: 52:54:00:aa:00:11",
			"unique value"},
		"duplicate hostname": {list("{name: a, ip: 10.0.0.1}", "{name: b, ip: 10.0.0.2, hostname: a.etcd.test}"),
			"5:37: members[1].hostname: duplicate", "unique value"},
		"duplicate client": {with("clients: [{name: x}, {name: x}]"), "3:29: clients[1].name: duplicate", "unique value"},
		"public address": {list("{name: a, ip: 203.0.113.5}"),
			"4:17: members[0].ip: 203.0.113.5 is a public address", "private address"},
		"wildcard address": {list("{name: a, ip: 0.0.0.0}"), "4:17: members[0].ip: 0.0.0.0 cannot be reached",
			"private address"},
		"outside network": {with("network: {cidr: 10.9.0.0/24}"),
			"4:25: members[0].ip: 10.0.0.11 is outside the private network 10.9.0.0/24", "widen network.cidr"},
		"broadcast address": {with("network: {cidr: 10.0.0.8/30}"),
			"4:25: members[0].ip: 10.0.0.11 is the network or broadcast", "own address"},
		"whole internet": {with("network: {cidr: 0.0.0.0/0}"),
			"3:17: network.cidr: 0.0.0.0/0 cannot be a private network", "such as"},
		"mixed families": {list("{name: a, ip: 10.0.0.1}", "{name: b, ip: 'fd00::1'}"),
			"5:17: members[1].ip: fd00::1 and 10.0.0.1 are not both", "one private network"},
		"padded address": {list("{name: a, ip: 10.0.0.011}"), `4:17: members[0].ip: "10.0.0.011" could be octal`,
			"leading zeros"},
		"other prefix": {head + "network: {cidr: 10.0.0.0/24}\nmembers: [{name: a, ip: 10.0.0.1/25}]",
			"4:25: members[0].ip: has a prefix length", "address alone"},
		"no way to address": {list("{name: a}"), "4:3: members[0].ip: this member's private", "network.cidr"},
		"no way to read the address": {"name: demo\nnetwork: {advertise: ip, interface: eth1}\nmembers: [{name: a}]",
			"1:1: sshKeys: is required while a member has no ip", "add"},
		"a live boot forgets addresses": {
			"name: demo\nnetwork: {advertise: ip, interface: eth1}\nmembers: [{name: a, mac: '52:54:00:00:00:01'}]\n" +
				"dataDisk: /dev/sdb\npxe: {url: 'http://10.0.0.9', version: '44'}\nsshKeys: " + clustertest.SSHKey,
			"3:11: members[0].ip: is required for a live boot", "pxe.installDisk"},
		"static, no cidr": {with("network: {interface: eth1, static: {}}"),
			"3:1: network.cidr: is required with network.static", "add"},
		"static, no NIC": {with("network: {cidr: 10.0.0.0/24, static: {}}"),
			"4:11: members[0].interface: the interface for", "mac"},
		"far gateway": {with("network: {cidr: 10.0.0.0/24, interface: e, static: {gateway: 10.1.0.1}}"),
			"3:62: network.static.gateway: 10.1.0.1 is outside", "router"},
		"empty section": {with("backups:"), "3:1: backups: is empty, which could mean on or off", "{}"},
		"bad platform": {with("platform: vulture"), `3:11: platform: "vulture" is not a choice`,
			"did you mean vultr?"},
		"newer format": {with("version: 2"), "3:10: version: this etcdgen reads only version 1", "upgrade"},
		"3.10 stays 3.10": {with("etcd: {version: 3.10}"), `3:17: etcd.version: "3.10" is not a supported release`,
			"3.6.17"},
		"series only": {with("etcd: {version: 3.5}"), `3:17: etcd.version: "3.5" is a series`, "3.5.36"},
		"image disagrees": {with("etcd: {version: 3.6.17, image: 'r.test/etcd:v3.5.1'}"),
			"3:32: etcd.image: its tag says 3.5.1", "agree"},
		"port clash": {with("etcd: {clientPort: 2380}"),
			"3:20: etcd.clientPort: duplicate: 2380 is also etcd.peerPort", "unique value"},
		"port range": {with("etcd: {peerPort: 70000}"), "3:18: etcd.peerPort: 70000 is out of range", "65535"},
		"months or minutes": {with("certs: {validity: 6M}"), `3:19: certs.validity: "6M" could be minutes or months`,
			"mo"},
		"duration, no unit": {with("certs: {validity: 365}"), `3:19: certs.validity: "365" is not a duration`, "unit"},
		"port in a name": {with("certs: {extraNames: ['x.test:2379']}"), "3:22: certs.extraNames[0]:",
			"no scheme or port"},
		"bad recipient": {with("certs: {encryptTo: [age1nope]}"),
			"3:21: certs.encryptTo[0]: is not an age recipient", "public key"},
		"corrupt SSH key": {with("sshKeys: [ssh-ed25519 AAAA]"), "3:11: sshKeys[0]: is not an SSH public key",
			".pub"},
		"shell in a disk": {with("dataDisk: /dev/$(x)"), "3:11: dataDisk:", "by-id"},
		"option as jump":  {with("ssh: {jump: -oProxyCommand=x}"), "3:13: ssh.jump:", "host"},
		"local, no loopback": {with("network: {loopback: false}\nclients: [{name: x, connect: local}]"),
			"4:30: clients[0].connect: local needs loopback", "true"},
		"pxe without MAC": {with("pxe: {url: 'http://b', version: 1, installDisk: /dev/sda}"),
			"4:11: members[0].mac: is required with pxe", "MAC"},
		"iPXE in a URL": {head +
			"pxe: {url: 'http://b/${x}', version: 1, installDisk: /dev/sda}\n" +
			"members: [{name: a, ip: 10.0.0.1, mac: 525400000001}]", "3:12: pxe.url:", "such as"},
		"missing Butane": {with("butane: [none.bu]"), "3:10: butane[0]: cannot read none.bu", "relative"},

		"misspelt option": {option("3.6.17", "quota-backend-byte: 1"),
			"6:5: etcd.options.quota-backend-byte: etcd 3.6 has no such option", "did you mean quota-backend-bytes?"},
		"owned option": {option("3.6.17", "listen-client-urls: x"),
			"6:5: etcd.options.listen-client-urls: etcdgen sets this", "etcd.clientPort"},
		"owned as variable": {option("3.6.17", "ETCD_FORCE_NEW_CLUSTER: true"),
			"6:5: etcd.options.force-new-cluster: etcdgen sets this", "restore"},
		"renamed option": {option("3.7.4", "experimental-compaction-batch-limit: 1"),
			"etcd 3.7 has no such option", "called compaction-batch-limit"},
		"option too new": {option("3.5.36", "log-format: json"), "etcd 3.5 has no such option", "3.6 to 3.7"},
		"option now a gate": {option("3.7.4", "experimental-enable-lease-checkpoint: true"),
			"is a feature gate", "LeaseCheckpoint=true"},
		"unknown gate": {option("3.6.17", "feature-gates: CompactHashChek=true"),
			"is not a feature gate", "CompactHashCheck"},
		"option with unit": {option("3.6.17", "quota-backend-bytes: 8GB"), `"8GB" is not a whole number`, "no unit"},
		"option twice": {option("3.6.17", "max-wals: 1\n    --max-wals: 2"),
			"7:5: etcd.options.max-wals: duplicate key", "keep one"},
		"option of two lines": {option("3.6.17", `cors: "a\nB=c"`), "has a line break", "one line"},
		"slow heartbeat": {option("3.6.17", "heartbeat-interval: 500"),
			"6:5: etcd.options.heartbeat-interval: an election timeout of 1000", "5 times"},

		"empty file":      {"# nothing\n", "1:1: the file is empty", "saved"},
		"a list":          {"- a\n", "1:1: expected fields, found a list", "name:"},
		"tab":             {head + "network:\n\tcidr: 10.0.0.0/24\n" + members, "4:1: a tab is used", "spaces"},
		"no-break space":  {with("os:\u00a0fcos"), "3:4: a no-break space", "web page"},
		"code fence":      {"```yaml\n" + head + members + "```\n", "1:1: a Markdown code fence", "backticks"},
		"duplicate key":   {with("name: other"), "3:1: name: duplicate key, first given on line 1", "keep one"},
		"second document": {head + members + "---\nname: other\n", "4:1: a second YAML document", "one document"},
		"open quote":      {with(`os: "fcos`), "not valid YAML", "quotes"},
		"unknown alias":   {with("os: *x"), "3:5: this alias names no anchor", "quote"},
		"UTF-16, no mark": {inUTF16(unicode.LittleEndian, unicode.IgnoreBOM)(with("")), "1:2: the file is not UTF-8", "save it as UTF-8"},
		"BOM and Latin-1": {"\ufeff" + with("# caf\xe9"), "3:6: the file is not UTF-8", "save it as UTF-8"},
		"Latin-1":         {with("# caf\xe9"), "3:6: the file is not UTF-8", "save it as UTF-8"},
		"tag":             {with("os: !env OS"), "3:5: os: YAML tags", "value itself"},
		"merges itself":   {with("network: &n {<<: *n}"), "cannot be merged", "itself"},
	} {
		t.Run(name, func(t *testing.T) {
			problems := problemsOf(t, test.text)
			p := problems[0]
			if len(problems) != 1 || !strings.Contains(p.Summary(), test.summary) ||
				!strings.Contains(p.Hint, test.hint) || p.Pos.Col == 0 {
				t.Errorf("got:\n%v\nwant one problem with %q and a hint with %q", problems, test.summary, test.hint)
			}
		})
	}
}

func TestOneRunReportsEveryProblemInFileOrder(t *testing.T) {
	var fields []string
	for _, p := range problemsOf(t, head+
		"members:\n- {name: a, ip: 8.8.8.8}\n- {name: a, ip: x}\nos: bsd\ncolour: red\netcd: {options: {nope: 1}}\n") {
		fields = append(fields, p.Field)
	}
	if got, want := strings.Join(fields,
		" "), "members[0].ip members[1].name members[1].ip os colour etcd.options.nope"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPastedPrivateKeyIsNeverRepeated(t *testing.T) {
	const body = "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"
	pem := "-----BEGIN OPENSSH PRIVATE KEY-----\n" + body + "\n-----END OPENSSH PRIVATE KEY-----"
	for _, line := range []string{
		fmt.Sprintf("sshKeys: [%q]", pem),
		fmt.Sprintf("sshKeys: [%q]", body),
		fmt.Sprintf("certs: {ca: {cert: x, key: %q}}", pem),
		"certs: {encryptTo: [AGE-SECRET-KEY-1c2VjcmV0]}",
		"sshKeys:\n" + pem,
		body + ": x",
		"os: " + body,
	} {
		if text := problemsOf(t, head+members+line).Error(); strings.Contains(text, "c2VjcmV0") {
			t.Errorf("the key is in:\n%s", text)
		}
	}
	if text := problemsOf(t, head+members+fmt.Sprintf("sshKeys: [%q]", pem)).Error(); !strings.Contains(text,
		"4:11: sshKeys[0]: this is a private key") {
		t.Errorf("the cause is not in:\n%s", text)
	}
}

func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	bomb := "x-0: &a0 {name: a}\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d {<<: [*a%[3]d, *a%[3]d, *a%[3]d, *a%[3]d]}\n", i, i, i-1)
	}
	var keys strings.Builder
	for i := range 59_000 {
		fmt.Fprintf(&keys, "k%d,", i)
	}
	for name, test := range map[string]struct{ text, want string }{
		"many fields":  {head + members + "network: {" + keys.String() + "}", "too many problems"},
		"many options": {head + members + "etcd: {options: {" + keys.String() + "}}", "too many problems"},
		"size":         {head + members + strings.Repeat("#\n", 600_000), "larger than 1 MiB"},
		"members":      {head + clustertest.Numbered(MaxMembers+1), "limit of 64"},
		"clients": {head + members + "clients: [" + strings.Repeat("{name: c},", MaxClients+1) + "]",
			"limit of 1000"},
		"merge bomb": {head + bomb + "members: [*a29]", "aliases expand"},
		"repeated text": {head + members + "x-a: &a " + strings.Repeat("k", 500_000) + "\nsshKeys: [" +
			strings.Repeat("*a,", 20_000) + "]", "aliases expand"},
		"deep flow":    {head + "members: " + strings.Repeat("[", 50_000), "nests too deeply"},
		"deep block":   {strings.Repeat("- ", 50_000), "nests too deeply"},
		"many entries": {"x-a: [" + strings.Repeat("a,", 500_000) + "]", "too many entries"},
		"many faults":  {head + members + "sshKeys: [" + strings.Repeat("a,", 55_000) + "]", "too many problems"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			text := problemsOf(t, test.text).Error()
			runtime.ReadMemStats(&after)
			if !strings.Contains(text, test.want) {
				t.Errorf("want %q in:\n%.500s", test.want, text)
			}
			// The most is about 70 MiB, and varies a little from run to run.
			if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 90 {
				t.Errorf("allocated %d MiB", mib)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(clustertest.Random(seed))
	}
	f.Add([]byte("a: &a [*a]\n<<: *a\n? [x]\n: 1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(string(data), "butane") || strings.Contains(string(data), "pull") {
			t.Skip("would read files of this machine")
		}
		c, err := Parse("c.yaml", data)
		if err == nil {
			if !isLabel(c.Name) || len(c.Members) == 0 || c.Clients[0].Name != Admin {
				t.Fatalf("accepted %+v", c)
			}
			return
		}
		var problems problem.List
		if !problems.Absorb(err) {
			t.Fatal(errors.Join(errors.New("not a problem"), err))
		}
		for _, p := range problems {
			if p.Pos.Line < 1 || p.Pos.Col < 1 || p.Msg == "" || p.Hint == "" {
				t.Fatalf("incomplete problem %#v", p)
			}
		}
	})
}
