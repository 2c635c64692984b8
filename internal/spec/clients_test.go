package spec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestLimitsAndAdoptionsThatCannotWorkAreRefused(t *testing.T) {
	const limited, join = "clients: [{name: a, write: [/a/]}]\n", `join: {endpoints: ["https://10.0.0.5:2379"], peerNames: [cp1]}`
	for text, want := range map[string]string{
		"clients: [{name: a, read: []}]":                                 "could mean no key or every key",
		"clients:\n- name: a\n  write:":                                  "clients[0].write: has no value",
		`clients: [{name: a, write: [""]}]`:                              "covers every key",
		"clients: [{name: a, write: [/a/*]}]":                            "drop the *",
		"clients: [{name: admin, read: [/a]}]":                           "etcdgen itself works as admin",
		"clients: [{name: admin, auth: password}]":                       "etcdgen itself works as admin",
		"clients: [{name: Root}, {name: a, read: [/a]}]":                 "is etcd's own user",
		limited + "etcd: {version: 3.5.32}":                              "has known ways around the limits",
		limited + "etcd: {version: 3.6.13}":                              "has known ways around the limits",
		limited + "etcd: {image: example.com/etcd:v3.7.0}":               "has known ways around the limits",
		limited + "etcd: {" + join + "}":                                 "finish the move first",
		"etcd: {bootstrap: true, " + join + "}":                          "could found a second cluster",
		"etcd: {version: 3.5.14, " + join + "}":                          "takes only one common name",
		"etcd: {join: {endpoints: [], peerNames: [a]}}":                  "is empty",
		"etcd: {join: {endpoints: 'http://a:1', peerNames: a}}":          "is not the client URL of a member with TLS",
		"etcd: {join: {endpoints: 'https://127.0.0.1:1', peerNames: a}}": "leads each new member to itself",
		"etcd: {join: {endpoints: 'https://a:1', peerNames: 'a,b'}}":     "is not a common name",
	} {
		wantEach(t, problemsOf(t, threeOnVultr+text), want)
	}
}

func TestPrefixesAreTakenAsTyped(t *testing.T) {
	c := must.Get(Parse("c.yaml", []byte(threeOnVultr+`clients: [{name: a, write: ["/b ", 010, /a/, /a/], read: [/a/x, off]}]`)))
	if a := c.Clients[1]; !slices.Equal(a.Write, []string{"/a/", "/b ", "010"}) || !slices.Equal(a.Read, []string{"off"}) {
		t.Errorf("it may write %q and read %q", a.Write, a.Read)
	}
	must.Get(Parse("c.yaml", []byte(threeOnVultr+"clients: [{name: root}]")))
}

func TestK3sNeedsItsOwnPrefix(t *testing.T) {
	for prefixes, warns := range map[string]bool{"/registry/": true, "/registry/, /bootstrap/": true, "/registry/, /bootstrap": false} {
		c := must.Get(Parse("c.yaml", []byte(threeOnVultr+"clients: [{name: k3s, write: ["+prefixes+"]}]")))
		if strings.Contains(fmt.Sprint(c.Warnings), "k3s cannot start") != warns {
			t.Errorf("%s: the warnings are %v", prefixes, c.Warnings)
		}
	}
}
