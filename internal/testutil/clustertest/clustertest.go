// Package clustertest gives tests valid cluster files: the examples, and random ones.
package clustertest

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/metadata"
)

// SSHKey is a public key whose private half was never kept.
const SSHKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY"

// WithLogin adds SSHKey at the end of a cluster file that has no sshKeys, since push on metal needs one.
func WithLogin(text string) string {
	if strings.Contains(text, "sshKeys") {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\nsshKeys: [" + SSHKey + "]\n"
}

// Embedded asks for embedded delivery in a cluster file that names none, and has any certs on one line.
func Embedded(text string) string {
	switch {
	case strings.Contains(text, "delivery:"):
		return text
	case strings.Contains(text, "certs: {"):
		return strings.Replace(text, "certs: {", "certs: {delivery: embedded, ", 1)
	}
	return strings.TrimSuffix(text, "\n") + "\ncerts: {delivery: embedded}\n"
}

// Root is the top directory of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Examples is the path of every example cluster file.
func Examples(t testing.TB) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(Root(), "examples", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	return files
}

// Cases is how many cases a seeded test tries: all of them, or a fifth under -short.
func Cases[N int | uint64](all N) N {
	if testing.Short() {
		return max(all/5, 1)
	}
	return all
}

// Numbered is a members list from etcd-1 to etcd-n.
func Numbered(n int) string {
	var text strings.Builder
	text.WriteString("members:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - name: etcd-%d\n", i+1)
	}
	return text.String()
}

type generator struct {
	*rand.Rand
	strings.Builder
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) line(format string, args ...any) { fmt.Fprintf(g, format+"\n", args...) }

func (g *generator) maybe(format string, args ...any) {
	if g.IntN(2) == 0 {
		g.line(format, args...)
	}
}

// Random is a valid cluster file that depends only on the seed.
func Random(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	cidr, address := "10.20.0.0/24", "10.20.0.%d"
	if g.IntN(3) == 0 {
		cidr, address = "fd00:20::/64", "fd00:20::%d"
	}
	platform := g.pick("metal", g.pick(metadata.Names()...))
	fixed, pxe := g.IntN(2) == 0, platform == "metal" && g.IntN(3) == 0
	// The smallest user-data limits leave no room for every feature at once.
	limit, _ := metadata.Lookup(platform)
	roomy := limit.UserDataLimit == 0 || limit.UserDataLimit > 20_000

	g.line("name: %s", g.pick("prod", "no", "0", "1e3", strings.Repeat("n", 63)))
	g.line("domain: %s", g.pick("etcd.example.internal", "lan", "0.x-y.test"))
	system := g.pick("fcos", "flatcar")
	g.line("os: %s\nplatform: %s", system, platform)
	// A cloud has the account's keys.
	if platform == "metal" || g.IntN(2) == 0 {
		g.line("sshKeys: [%q]", SSHKey+g.pick("", ` "é" #1: \n $x`))
	}
	g.line("network:\n  cidr: %s", cidr)
	g.maybe("  firewall: false")
	if fixed {
		g.maybe("  advertise: ip")
		g.maybe("  hostsFile: true")
		g.maybe("  interface: eth1\n  static: {mtu: 9000}")
	}
	g.line("etcd:\n  version: %s", g.pick("3.5.36", "3.6.17", "3.7.4"))
	g.maybe("  clientPort: %d\n  metricsPort: 2381", 3000+g.IntN(1000))
	g.maybe("  options: {host-whitelist: %q}", g.pick(`a$b %h "c" \d`, "é: #`x`", "*"))
	g.line("certs:\n  delivery: %s", g.pick("push", "embedded"))
	g.maybe("  validity: 400d\n  extraNames: [%s]", g.pick("etcd.example.com", "192.0.2.7", "'*.example.com', localhost"))
	g.maybe("updates: {strategy: off}")
	if pxe {
		release := map[string]string{"fcos": "44.20260802.3.1", "flatcar": "4593.2.5"}[system]
		g.line("pxe: {url: 'http://10.20.0.2:8080', version: %s%s}", release, g.pick("", ", installDisk: /dev/sda"))
	}
	if pxe || roomy && g.IntN(2) == 0 {
		g.line("dataDisk: /dev/disk/by-path/pci-0000:03:00.0")
	}
	if roomy {
		g.maybe("backups: {every: 1h}")
	}
	g.line("members:")
	for i := range 1 + g.IntN(5) {
		g.line("  - name: %s%d", g.pick("etcd-", "m", ""), i)
		g.line("    mac: 52:54:00:00:00:%02x", i)
		g.maybe("    hostname: host%d.example.net", i)
		if fixed {
			g.line("    ip: "+address, 10+i)
		}
	}
	g.maybe("clients: [{name: app, connect: %s}]", g.pick("network", "local", "gateway"))
	return []byte(g.String())
}
