//go:build linux

package clients

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

// An origin is a way to set up etcd without etcdgen. Its members are cp1 to cp3.
type origin struct {
	name, series, version, peerNames string
	// delivery is that of the new members' keys.
	delivery string
	// host is what a member advertises.
	host func(n int) string
	// issue writes ca and client into dir, and server and peer into a directory for each member.
	issue func(t testing.TB, dir string)
}

func oldAddress(n int) string { return testbed.PrivateIP(4+n, false).String() }
func oldName(n int) string    { return fmt.Sprintf("cp%d.old.%s", n, testbed.Domain) }

var origins = []origin{
	{"kubeadm", "3.6", "3.6.17", "cp1, cp2, cp3", "push", oldAddress, issueByKubeadm},
	{"Typhoon", "3.5", "3.5.36", "etcd-peer", "embedded", oldName, issueLikeTyphoon},
}

func issueByKubeadm(t testing.TB, dir string) {
	netlab.Need(t, "kubeadm")
	script := exec.Command("bash", "-euc", `version=$(kubeadm version -o short)
		for n in 1 2 3; do
			cat >kubeadm.yaml <<-END
			apiVersion: kubeadm.k8s.io/v1beta4
			kind: InitConfiguration
			localAPIEndpoint: {advertiseAddress: 10.20.0.$((4 + n))}
			nodeRegistration: {name: cp$n, criSocket: "unix:///none"}
			---
			apiVersion: kubeadm.k8s.io/v1beta4
			kind: ClusterConfiguration
			kubernetesVersion: $version
			certificatesDir: $PWD/pki
			END
			for phase in etcd-ca etcd-server etcd-peer apiserver-etcd-client; do
				kubeadm init phase certs $phase --config kubeadm.yaml
			done
			mkdir cp$n && mv pki/etcd/{server,peer}.* cp$n
		done
		cp pki/etcd/ca.* . && for kind in crt key; do cp pki/apiserver-etcd-client.$kind client.$kind; done`)
	script.Dir = dir
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// issueLikeTyphoon gives all members the same certificates, with every member's DNS name and no address but loopback.
func issueLikeTyphoon(t testing.TB, dir string) {
	ca := testca.Make(t, dir, "ca", testca.Request{Key: testca.PKCS1})
	names := fmt.Sprintf("subjectAltName=DNS:%s,DNS:%s,DNS:%s", oldName(1), oldName(2), oldName(3))
	for kind, extensions := range map[string][]string{
		"server": {names + ",DNS:localhost,IP:127.0.0.1"}, "peer": {names}, "client": nil,
	} {
		files := testca.Make(t, dir, "etcd-"+kind, testca.Request{
			Key: testca.PKCS1, Issuer: ca, Leaf: true, Extensions: append(extensions, "extendedKeyUsage=serverAuth,clientAuth"),
		})
		for _, place := range []string{".", "cp1", "cp2", "cp3"} {
			to := filepath.Join(dir, place, kind)
			must.Succeed(t, os.MkdirAll(filepath.Dir(to), 0o700), os.Link(files.Cert, to+".crt"), os.Link(files.Key, to+".key"))
		}
	}
}

// An adoption is an old cluster that runs, and a file whose members are off.
type adoption struct {
	cluster
	origin
	dir       string
	endpoints []string
}

func (a adoption) config(etcd string) string {
	return testbed.Config(3, "etcd: {"+etcd+"}",
		fmt.Sprintf("certs: {delivery: %s, ca: {cert: %s/ca.crt, key: %[2]s/ca.key}}", a.delivery, a.dir))
}

func (a adoption) join() string {
	return fmt.Sprintf(`version: %s, join: {endpoints: ["%s"], peerNames: [%s]}`, a.version, strings.Join(a.endpoints, `", "`), a.peerNames)
}

func startOldCluster(t testing.TB, from origin) adoption {
	netlab.Isolated(t)
	a := adoption{origin: from, dir: t.TempDir()}
	from.issue(t, a.dir)
	var peers []string
	for n := 1; n <= 3; n++ {
		a.endpoints = append(a.endpoints, "https://"+from.host(n)+":2379")
		peers = append(peers, fmt.Sprintf("cp%d=https://%s:2380", n, from.host(n)))
	}
	a.cluster = cluster{testbed.New(t, a.config(a.join())).Console()}
	for n := 1; n <= 3; n++ {
		a.SetRecord(oldName(n), testbed.PrivateIP(4+n, false))
	}
	for n := 1; n <= 3; n++ {
		etcd := a.AddHost(fmt.Sprint("cp", n), 4+n).Command(testbed.Program("etcd", from.series), strings.Fields(fmt.Sprintf(`
			--name cp%[1]d --data-dir /var/lib/old --initial-cluster %[2]s
			--listen-client-urls https://%[3]s:2379 --advertise-client-urls https://%[4]s:2379
			--listen-peer-urls https://%[3]s:2380 --initial-advertise-peer-urls https://%[4]s:2380
			--client-cert-auth --trusted-ca-file %[5]s/ca.crt --peer-client-cert-auth --peer-trusted-ca-file %[5]s/ca.crt
			--cert-file %[5]s/cp%[1]d/server.crt --key-file %[5]s/cp%[1]d/server.key
			--peer-cert-file %[5]s/cp%[1]d/peer.crt --peer-key-file %[5]s/cp%[1]d/peer.key`,
			n, strings.Join(peers, ","), oldAddress(n), from.host(n), a.dir))...)
		must.Succeed(t, etcd.Start())
		t.Cleanup(func() {
			_ = etcd.Process.Kill()
			_ = etcd.Wait()
		})
	}
	return a
}

func (a adoption) oldCredentials() *tls.Config {
	return must.Get(transport.TLSInfo{
		CertFile: a.dir + "/client.crt", KeyFile: a.dir + "/client.key", TrustedCAFile: a.dir + "/ca.crt",
	}.ClientConfig())
}

// move follows the manual's commands under a writing client, and gives the longest stall. Meanwhile is called once the new members vote.
func (a adoption) move(meanwhile func()) time.Duration {
	page := must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "docs", "operations.md")))
	_, steps, _ := strings.Cut(string(page), "## Adopt a running cluster")
	steps, _, _ = strings.Cut(steps, "\n#")
	commands := regexp.MustCompile(`(?m)^ *\$ etcdgen (.*)`).FindAllStringSubmatch(steps, -1)
	next := func(exit int, texts ...string) string {
		a.T.Helper()
		line := commands[0][1]
		if commands = commands[1:]; line == status {
			return a.Await(exit, status, texts...)
		} else if strings.HasPrefix(line, "apply") {
			line += " --yes"
		}
		return a.Expect(exit, line, texts...)
	}
	client := a.ClientWith(a.oldCredentials(), a.endpoints...)
	writer := writecheck.Start(client, 25*time.Millisecond)
	a.T.Cleanup(writer.Stop)
	a.WaitForWrite(writer)

	next(0)
	a.wantNo("etcd.join", next(3, "cp3     voter (old)", "is a member of the adopted cluster"))
	testbed.PowerOn(a.Members()...)
	next(0)
	a.Await(3, status, "etcd-1  voter", "etcd-2  voter", "etcd-3  voter", "point all clients at those")
	meanwhile()
	client.SetEndpoints(a.Cluster.Endpoints()...)
	next(0, "point every client at the new members first", "cp1: is out of the cluster", "cp3: is out of the cluster")
	a.Await(0, status, "no old member is left")
	must.Succeed(a.T, os.WriteFile(a.Cluster.File, []byte(strings.Replace(string(must.Get(os.ReadFile(a.Cluster.File))),
		a.join(), "version: "+a.version+", bootstrap: false", 1)), 0o644))
	next(0)
	a.wantNo("reinstall", next(0, "ETCD_PEER_CERT_ALLOWED_CN"))
	a.wantNo("warning: no old", next(0, "is healthy"))
	if len(commands) > 0 {
		a.T.Errorf("the manual has more steps: %q", commands)
	}
	a.WaitForWrite(writer)
	writer.Stop()
	a.CheckWrites(writer, a.Members()...)
	return writer.LongestStall()
}

func TestAdoption(t *testing.T) {
	t.Parallel()
	for _, from := range origins {
		t.Run(from.name, func(t *testing.T) {
			testbed.OnlyInSoak(t, from.name != "kubeadm")
			t.Parallel()
			a := startOldCluster(t, from)
			a.move(func() {
				a.Expect(0, apply, nothingToDo, "cp1 is an old member")
				a.Render(a.config("version: " + a.version))
				a.Expect(1, apply+" --prune", "without etcd.join the members would refuse it")
				a.Render(a.config(a.join()))
			})
		})
	}
}

func TestWhatWouldFailIsSaidFirst(t *testing.T) {
	t.Parallel()
	from := origins[0]
	from.delivery = "embedded"
	a := startOldCluster(t, from)
	a.Await(3, status, "cp1     voter (old)", "cp2     voter (old)", "cp3     voter (old)")
	check := func(old, new string, texts ...string) {
		t.Helper()
		dir := t.TempDir()
		must.Succeed(t, os.WriteFile(dir+"/cluster.yaml", []byte(strings.Replace(a.config(a.join()), old, new, 1)), 0o644))
		a.Expect(0, "render "+dir+"/cluster.yaml")
		a.Expect(3, "status --timeout 6s "+dir+"/cluster.yaml", texts...)
	}
	check("cp2, ", "", `cp2: has a peer certificate with the common name "cp2"`, "add that to etcd.join.peerNames")
	check("3.6.17", "3.5.36", "runs etcd 3.6.17, which 3.5.36 cannot join")
	check("3.6.17", "3.7.4", "the cluster upgrades itself to 3.7")
	check("etcd-2", "cp2", "cp2: is also the name of an old member")

	t.Log("the secrets were made before etcd.join was added, with a CA of their own")
	file := t.TempDir() + "/cluster.yaml"
	must.Succeed(t, os.WriteFile(file, []byte(testbed.Config(3)), 0o644))
	a.Expect(0, "render "+file)
	must.Succeed(t, os.WriteFile(file, []byte(strings.Replace(a.config(a.join()), "certs:", "x-certs:", 1)), 0o644))
	a.Expect(3, "status --timeout 6s "+file, "serves a foreign certificate", "certs.ca must be the CA")

	t.Log("no old member leaves before every new one votes")
	testbed.PowerOn(a.Members()[0])
	a.Await(3, status, "etcd-1  voter")
	a.wantNo("out of the cluster", a.Expect(1, apply+" --prune", "cp1 was not removed, since etcd-2 does not vote yet"))
}

func BenchmarkAdoption(b *testing.B) {
	for _, from := range origins {
		b.Run(from.name, func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				a := startOldCluster(b, from)
				longest = max(longest, a.move(func() {}))
				testbed.PowerOff(a.Members()...)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(longest.Milliseconds()), "ms-longest-stall")
		})
	}
}
