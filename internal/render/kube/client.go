package kube

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
)

// Where a control-plane node is to have a copy of the client's directory.
const (
	PKIDir = "/etc/kubernetes/pki/etcd"
	K3sDir = "/etc/rancher/k3s/etcd"
)

// A Client is all that one client needs.
type Client struct {
	Cluster, Name string
	Endpoints     []string
	CA            []byte
	certs.Pair
	// Password is empty for a client that its certificate names.
	Password string
	// Limited clients may not compact the history, so an API server is told to leave that to etcd.
	Limited bool
}

const compactionFlag, noCompaction = "etcd-compaction-interval", "0"

// A Secret is a v1 Secret.
type Secret struct {
	typeMeta `yaml:",inline"`
	Metadata metadata          `yaml:"metadata"`
	Type     string            `yaml:"type"`
	Data     map[string]string `yaml:"data"`
}

// Secret has no namespace, since it must be in that of the pods which mount it.
func (c Client) Secret() Secret {
	encode := base64.StdEncoding.EncodeToString
	secret := Secret{
		typeMeta: typeMeta{"v1", "Secret"},
		Metadata: metadata{Name: objectName(c.Cluster, c.Name), Labels: labels("etcd", c.Cluster)},
		Type:     "kubernetes.io/tls",
		Data: map[string]string{
			"ca.crt": encode(c.CA), "tls.crt": encode(c.Cert), "tls.key": encode(c.Key),
			"endpoints": encode([]byte(c.endpointList())),
		},
	}
	if c.Password != "" {
		secret.Data["username"], secret.Data["password"] = encode([]byte(c.Name)), encode([]byte(c.Password))
	}
	return secret
}

func (c Client) endpointList() string { return strings.Join(c.Endpoints, ",") }

// APIServerFlags is kube-apiserver's flags, one a line.
func (c Client) APIServerFlags() []byte {
	flags := fmt.Appendf(nil, "--etcd-servers=%s\n--etcd-cafile=%[2]s/ca.crt\n"+
		"--etcd-certfile=%[2]s/client.crt\n--etcd-keyfile=%[2]s/client.key\n",
		c.endpointList(), PKIDir)
	if c.Limited {
		flags = fmt.Appendf(flags, "--%s=%s\n", compactionFlag, noCompaction)
	}
	return flags
}

// A Kubeadm is a ClusterConfiguration with only its external etcd.
type Kubeadm struct {
	typeMeta `yaml:",inline"`
	Etcd     struct {
		External externalEtcd `yaml:"external"`
	} `yaml:"etcd"`
	APIServer struct {
		ExtraArgs []argument `yaml:"extraArgs,omitempty"`
	} `yaml:"apiServer,omitempty"`
}

type argument struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

type externalEtcd struct {
	Endpoints []string `yaml:"endpoints"`
	CAFile    string   `yaml:"caFile"`
	CertFile  string   `yaml:"certFile"`
	KeyFile   string   `yaml:"keyFile"`
}

// Kubeadm is the client's settings for kubeadm.
func (c Client) Kubeadm() Kubeadm {
	config := Kubeadm{typeMeta: typeMeta{"kubeadm.k8s.io/v1beta4", "ClusterConfiguration"}}
	config.Etcd.External = externalEtcd{c.Endpoints, PKIDir + "/ca.crt", PKIDir + "/client.crt", PKIDir + "/client.key"}
	if c.Limited {
		config.APIServer.ExtraArgs = []argument{{compactionFlag, noCompaction}}
	}
	return config
}

// A K3s is the datastore's part of a k3s server's config file.
type K3s struct {
	Endpoint string `yaml:"datastore-endpoint"`
	CAFile   string `yaml:"datastore-cafile"`
	CertFile string `yaml:"datastore-certfile"`
	KeyFile  string `yaml:"datastore-keyfile"`
	// The plus adds to the arguments of other config files, where they would be replaced.
	APIServerArgs []string `yaml:"kube-apiserver-arg+,omitempty"`
}

// K3s is the client's settings for k3s.
func (c Client) K3s() K3s {
	config := K3s{c.endpointList(), K3sDir + "/ca.crt", K3sDir + "/client.crt", K3sDir + "/client.key", nil}
	if c.Limited {
		config.APIServerArgs = []string{compactionFlag + "=" + noCompaction}
	}
	return config
}
