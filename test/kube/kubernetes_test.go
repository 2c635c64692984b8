//go:build linux

package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// The names would be a number and a truth value to a careless writer of YAML.
const config = `
name: "1e3"
domain: etcd.test
network: {cidr: 10.20.0.0/24}
members:
  - {name: etcd-1, ip: 10.20.0.11}
  - {name: "no", ip: 10.20.0.12}
  - {name: "3", ip: 10.20.0.13}
clients:
  - {name: kube-apiserver, write: [/registry/]}
  - {name: patroni, write: [/service/], auth: password}
  - {name: app, connect: service}
`

// A kubernetes is a real kube-apiserver on the operator's host, with a rendered
// cluster as its store.
type kubernetes struct {
	*testbed.Bed
	// serving is the API server's certificate.
	serving *testca.Files
	// log is the API server's, and postgres the directory with those programs.
	log, postgres string
}

func startKubernetes(t *testing.T) kubernetes {
	t.Helper()
	install := lend(t, "kube-apiserver", "kube-controller-manager", "kubectl", "kubeadm")
	bed := testbed.Start(t, config)
	host := bed.Operator
	k := kubernetes{Bed: bed, serving: testca.Make(t, t.TempDir(), "api", testca.Request{
		Key: testca.PKCS1, Extensions: []string{"subjectAltName=IP:" + host.PublicIP.String()},
	})}
	for _, m := range []*testbed.Machine{host, bed.Outsider()} {
		install(m)
		m.WriteFile("/root/.kube/config", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s:6443", certificate-authority: %q}}]
users: [{name: test, user: {token: test}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
`, host.PublicIP, k.serving.Cert), 0o600)
	}
	host.WriteFile("/etc/tokens", "test,test,1,system:masters\n", 0o600)
	must.Succeed(t, os.CopyFS(host.Path(kube.PKIDir), os.DirFS(bed.Out("clients", "kube-apiserver"))))
	k.log = background(t, host, "kube-apiserver", append(k.apiServerFlags(t),
		"--bind-address="+host.PublicIP.String(), "--advertise-address="+host.PublicIP.String(),
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+k.serving.Cert, "--tls-private-key-file="+k.serving.Key, "--token-auth-file=/etc/tokens",
		"--service-account-issuer=test", "--service-account-key-file="+k.serving.Key,
		"--service-account-signing-key-file="+k.serving.Key,
		// Both wait for controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")...)
	netlab.Eventually(t, 3*testbed.Patience, "the API server",
		succeeds(host, "kubectl", "get", "--raw=/api/v1/namespaces/"+kube.Namespace))
	return k
}

func (k kubernetes) apiServerFlags(t *testing.T) []string {
	return strings.Fields(read(t, k.Out("kubernetes", "kube-apiserver", "kube-apiserver.flags")))
}

// kubectl fails on a field that the server does not know, and on any warning.
func (k kubernetes) kubectl(args ...string) string {
	return k.Operator.MustRun("kubectl",
		append([]string{"--namespace=" + kube.Namespace, "--warnings-as-errors"}, args...)...)
}

// One API server serves all steps, since it takes long to start.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	postgres := lendPostgres(t)
	k := startKubernetes(t)
	k.postgres = postgres
	for _, step := range []struct {
		name string
		run  func(kubernetes, *testing.T)
	}{
		{"the API server keeps its objects in the cluster", kubernetes.storesAnObject},
		{"rewind brings deleted objects back", kubernetes.rewinds},
		{"kubeadm gives the API server the same flags", kubernetes.kubeadmAgrees},
		{"every manifest is accepted", kubernetes.acceptsEveryManifest},
		{"the Secret opens every member under the Service's names", kubernetes.secretOpensService},
		{"Patroni shares the cluster", kubernetes.sharesWithPatroni},
		{"etcdgen reaches the members through the proxy", kubernetes.viaKube},
	} {
		t.Log(step.name)
		step.run(k, t)
	}
}

func (k kubernetes) storesAnObject(t *testing.T) {
	k.kubectl("create", "configmap", "greeting", "--from-literal=text=hello")
	must.Succeed(t, k.Members()[2].Ask(func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, "/registry/configmaps/kube-system/greeting")
		if err == nil && (len(reply.Kvs) != 1 || !strings.Contains(string(reply.Kvs[0].Value), "hello")) {
			return fmt.Errorf("etcd holds %v", reply.Kvs)
		}
		return err
	}))
}

func (k kubernetes) rewinds(t *testing.T) {
	k.kubectl("create", "configmap", "farewell", "--from-literal=text=goodbye")
	identities := func() string {
		return k.kubectl("get", "configmaps", "greeting", "farewell", "--output=jsonpath={..uid}")
	}
	before := identities()
	revision := k.kubectl("get", "configmap", "farewell", "--output=jsonpath={.metadata.resourceVersion}")
	k.kubectl("delete", "configmaps", "greeting", "farewell")
	k.Operator.MustRun("etcdgen", "rewind", "cluster.yaml", "--prefix", "/registry/configmaps/", "--at", revision, "--yes")
	if after := identities(); after != before {
		t.Errorf("the objects are %s, and were %s", after, before)
	}
	// Any version will do for this request, so the answer is from the cache that controllers watch.
	k.Eventually("the API server's cache", func() error {
		if list := k.kubectl("get", "--raw=/api/v1/configmaps?resourceVersion=0"); !strings.Contains(list, "goodbye") {
			return fmt.Errorf("it has %s", list)
		}
		return nil
	})
	k.kubectl("label", "configmap", "farewell", "written=again")
}

func (k kubernetes) kubeadmAgrees(t *testing.T) {
	// Without a version, kubeadm would ask the internet for one.
	version := k.Operator.MustRun("kubeadm", "version", "--output=short")
	k.Operator.WriteFile("/etc/kubeadm.yaml",
		read(t, k.Out("kubernetes", "kube-apiserver", "kubeadm.yaml"))+"kubernetesVersion: "+version, 0o644)
	k.Operator.MustRun("kubeadm", "init", "phase", "control-plane", "apiserver", "--config=/etc/kubeadm.yaml")
	manifest := k.Operator.ReadFile("/etc/kubernetes/manifests/kube-apiserver.yaml")
	for _, flag := range k.apiServerFlags(t) {
		if !strings.Contains(manifest, "- "+flag+"\n") {
			t.Errorf("kubeadm left out %s:\n%s", flag, manifest)
		}
	}
}

func (k kubernetes) acceptsEveryManifest(t *testing.T) {
	k.kubectl("label", "namespace", kube.Namespace, "pod-security.kubernetes.io/enforce=restricted",
		"pod-security.kubernetes.io/warn=restricted")
	shared, _ := filepath.Glob(k.Out("kubernetes", "*.yaml"))
	secrets, _ := filepath.Glob(k.Out("kubernetes", "*", "secret.yaml"))
	made := strings.Fields(k.kubectl("apply", "--validate=strict", "--output=name",
		"--filename="+strings.Join(append(shared, secrets...), ",")))
	if want := []string{
		"daemonset.apps/etcd-1e3-proxy", "service/etcd-1e3", "endpointslice.discovery.k8s.io/etcd-1e3",
		"secret/etcd-1e3-admin", "secret/etcd-1e3-app", "secret/etcd-1e3-kube-apiserver", "secret/etcd-1e3-patroni",
	}; !slices.Equal(made, want) {
		t.Errorf("made %v, want %v", made, want)
	}
}

// No kube-proxy runs here, so a hosts file leads each name to one endpoint.
func (k kubernetes) secretOpensService(t *testing.T) {
	var secret struct{ Data map[string][]byte }
	must.Succeed(t, json.Unmarshal([]byte(k.kubectl("get", "secret", "etcd-1e3-app", "--output=json")), &secret))
	for name, data := range secret.Data {
		k.Operator.WriteFile("/mnt/"+name, string(data), 0o600)
	}
	addresses := strings.Fields(k.kubectl("get", "endpointslices", "--selector=kubernetes.io/service-name=etcd-1e3",
		"--output=jsonpath={..addresses[*]}"))
	if len(addresses) != 3 {
		t.Fatalf("the Service leads to %v", addresses)
	}
	hosts := k.Operator.ReadFile("/etc/hosts")
	names := []string{
		"etcd-1e3", "etcd-1e3.kube-system", "etcd-1e3.kube-system.svc", "etcd-1e3.kube-system.svc.cluster.local",
	}
	endpoints := string(secret.Data["endpoints"])
	for _, name := range names {
		endpoints += ",https://" + name + ":" +
			k.kubectl("get", "service", "etcd-1e3", "--output=jsonpath={.spec.ports[0].port}")
	}
	for _, address := range addresses {
		k.Operator.WriteFile("/etc/hosts", hosts+address+" "+strings.Join(names, " ")+"\n", 0o644)
		k.Eventually("a read at "+address, succeeds(k.Operator, testbed.Program("etcdctl", "3.6"), "endpoint", "health",
			"--endpoints="+endpoints, "--cacert=/mnt/ca.crt", "--cert=/mnt/tls.crt", "--key=/mnt/tls.key"))
	}
}
