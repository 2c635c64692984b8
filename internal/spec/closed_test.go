package spec

import "testing"

func TestTheAgentMustReachTheCertificates(t *testing.T) {
	const closed = "storage: {directories: [{path: /etc/etcd, mode: 0700}]}"
	checkButaneCases(t, map[string]butaneCase{
		"by default":        {all: closed, want: "error: closes /etc/etcd to user 232"},
		"without the agent": {cluster: updatesOff, all: closed},
	})
}
