package lint

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func check(c Cluster, text string) (problems, warnings problem.List) {
	added := butane.Merge([]*butane.Snippet{must.Get(butane.ParseSnippet(butane.FCOS, "site.bu", []byte(text), leakguard.New(nil)))})
	c.Members = []Member{{Name: "a", Added: &added}}
	return Check(c)
}

func TestADirectoryThatHidesTheCertificatesIsRefused(t *testing.T) {
	for _, test := range []struct {
		directory      string
		agent, refused bool
	}{
		{"path: /etc/etcd/tls, mode: 0700", false, true},
		{"path: /etc/etcd/tls, mode: 0750, group: {name: core}", false, true},
		{"path: /etc/etcd/tls, mode: 0700, user: {id: 232}", true, false},
		{"path: /etc/etcd/tls/mine, mode: 0700", true, false},
		{"path: /etc/etcd, mode: 0700", false, false},
		{"path: /etc/etcd, mode: 0700", true, true},
		{"path: /etc/etcd, mode: 0750, group: {id: 232}", true, false},
	} {
		problems, _ := check(Cluster{HasAgent: test.agent}, "storage: {directories: [{"+test.directory+"}]}")
		if (len(problems) > 0) != test.refused {
			t.Errorf("%+v: got %v", test, problems)
		}
	}
}

func TestDropInsBelowUsrLocalAreChecked(t *testing.T) {
	for line, want := range map[string]string{"ExecStart=": "clears ExecStart=", "Environment=ETCD_NAME=a": "sets ETCD_NAME"} {
		_, warnings := check(Cluster{},
			"storage: {files: [{path: "+member.LocalUnitDir+"etcd-member.service.d/a.conf, contents: {inline: '"+line+"'}}]}")
		if len(warnings) != 1 || !strings.Contains(warnings[0].Msg, want) {
			t.Errorf("%s: got %v", line, warnings)
		}
	}
}
