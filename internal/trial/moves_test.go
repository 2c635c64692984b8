package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial/network"
)

// refusal is what Check says of a change. It is empty if only QEMU is lacking.
func refusal(t *testing.T, before, after string) string {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	parse := func(text string) *spec.Cluster {
		return must.Get(spec.Parse("prod.yaml", []byte(clustertest.WithLogin(text))))
	}
	r := Rehearsal{Options: Options{Dir: t.TempDir()}, Old: parse(before), New: parse(after)}
	if text := fmt.Sprint(r.Check()); !strings.Contains(text, "not in PATH") {
		return text
	}
	return ""
}

func TestAMoveThatTakesAnOperatorIsNotRehearsed(t *testing.T) {
	file := func(network string, hosts ...int) string {
		text := "name: prod\ndomain: etcd.test\nnetwork: {cidr: 10.20.0.0/24, " + network + "}\nmembers:\n"
		for i, host := range hosts {
			text += fmt.Sprintf("  - {name: m%d, ip: 10.20.0.%d}\n", i, host)
		}
		return text
	}
	const static = "interface: eth1, static: {gateway: 10.20.0.1}"
	const hostsFile, byIP = static + ", hostsFile: true", static + ", advertise: ip"
	const cloud = "name: prod\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}, {name: b}, {name: c}]\n"
	const booted = "name: prod\ndomain: etcd.test\nnetwork: {cidr: 10.1.0.0/24}\nmembers: [{name: a}, {name: b, mac: '52:54:00:aa:00:12'}]\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"no move":              {file("", 11, 12, 13), file("", 11, 12, 13, 14), ""},
		"by DHCP":              {file("", 11, 12, 13), file("", 11, 12, 23), "only with network.static"},
		"to another cidr":      {cloud + "network: {cidr: 10.1.0.0/24}\n", cloud + "network: {cidr: 10.2.0.0/24}\n", "only with network.static"},
		"a cidr that is added": {cloud, cloud + "network: {cidr: 10.2.0.0/24}\n", ""},
		"one that is deleted":  {cloud + "network: {cidr: 10.2.0.0/24}\n", cloud, ""},
		"one record":           {file(static, 11, 12, 13), file(static, 11, 12, 23), ""},
		"two records":          {file(static, 11, 12, 13), file(static, 11, 22, 23), "all records at once"},
		"two in a hosts file":  {file(hostsFile, 11, 12, 13), file(hostsFile, 11, 22, 23), ""},
		"two by address":       {file(byIP, 11, 12, 13), file(byIP, 11, 22, 23), ""},
		"all":                  {file(byIP, 11, 12, 13), file(byIP, 21, 22, 23), "sshHost"},
		"a leaver's address":   {file("", 11, 12, 13), strings.Replace(file("", 11, 12, 13), "m2", "new", 1), "m2 has in the trial"},
		"a move to it":         {file(static, 11, 12, 13), file(static, 11, 13), "m2 has in the trial"},
		"a gateway's address":  {file(static, 11, 12, 13), strings.Replace(file(static, 11, 12), "0.1}", "0.13}", 1), "a gateway or name server"},
		"all in another cidr":  {file("", 11), strings.NewReplacer("10.20", "10.30", "m0", "new").Replace(file("", 11)), "no route from m0"},
		"the first ip":         {cloud, strings.Replace(cloud, "name: a", "name: a, ip: 192.168.0.5", 1), ""},
		"the only ip leaves":   {strings.Replace(cloud, "name: a", "name: a, ip: 10.0.1.5", 1), strings.Replace(cloud, "name: a", "name: d, ip: 10.0.3.5", 1), ""},
		"a leaver's card":      {booted, strings.Replace(booted, "name: b", "name: new", 1), "b has in the trial"},
		"its card in capitals": {booted, strings.NewReplacer("name: b", "name: new", "aa", "AA").Replace(booted), "b has in the trial"},
		"for an old member":    {booted, strings.Replace(booted, "}, {name: b", "", 1), "b has in the trial"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := refusal(t, c.before, c.after); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("the refusal is %q", got)
			}
		})
	}
}

func TestNoOrdinaryChangeOfAnExampleIsRefused(t *testing.T) {
	for _, path := range clustertest.Examples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(filepath.Dir(path))
			file := string(must.Get(os.ReadFile(path)))
			first := regexp.MustCompile(`(?m)^  - .*name: etcd-1\b.*\n`).FindString(file)
			another := strings.NewReplacer("etcd-1", "etcd-9", "11", "19").Replace(first)
			grown, replaced := strings.Replace(file, first, another+first, 1), strings.Replace(file, first, another, 1)
			older := strings.Replace(file, "version: 3.6.17", "version: 3.6.16", 1)
			if first == "" || older == file {
				t.Fatal("the example cannot be changed")
			}
			for name, change := range map[string][2]string{
				"nothing": {file, file}, "an upgrade": {older, file},
				"a new member": {file, grown}, "a leaver": {grown, replaced}, "a replacement": {file, replaced},
			} {
				if got := refusal(t, change[0], change[1]); got != "" {
					t.Errorf("%s: %s", name, got)
				}
				before, after := must.Get(spec.Parse("prod.yaml", []byte(change[0]))), must.Get(spec.Parse("prod.yaml", []byte(change[1])))
				if _, err := must.Get(network.Plan{}.With(before)).With(after); err != nil {
					t.Errorf("%s, as an edit: %v", name, err)
				}
			}
		})
	}
}
