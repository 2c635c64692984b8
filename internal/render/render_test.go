package render

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	butanecli "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var firstRender = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const demo = "name: demo\ndomain: etcd.test\n"

func rendererOf(text string) *Renderer {
	c := must.Get(spec.Parse("c.yaml", []byte(clustertest.WithLogin(text))))
	return New(c, must.Get(secrets.New(c, firstRender)))
}

// edited is a renderer of another file with the same secrets.
func (r *Renderer) edited(text string) *Renderer {
	return New(must.Get(spec.Parse("c.yaml", []byte(clustertest.WithLogin(text)))), r.secrets)
}

// onMember is every file that member i ends up with.
func (r *Renderer) onMember(i int) map[string]string {
	machine := must.Get(r.Machine(r.cluster.Members[i]))
	files := map[string]string{}
	for _, f := range slices.Concat(machine.Files, machine.TLS) {
		files[f.Path] = f.Content
	}
	return files
}

func (r *Renderer) output() map[string]string {
	files := map[string]string{}
	for _, f := range must.Get(r.Files()) {
		files[f.Path] = string(f.Content.Bytes())
	}
	return files
}

func TestEveryValidClusterRendersStrictConfigsAndFittingCertificates(t *testing.T) {
	clusters := map[string]*spec.Cluster{}
	for _, file := range clustertest.Examples(t) {
		clusters[path.Base(file)] = must.Get(spec.Load(file))
	}
	for seed := range clustertest.Cases[uint64](30) {
		clusters[fmt.Sprint("seed ", seed)] = must.Get(spec.Parse("c.yaml", clustertest.Random(seed)))
	}
	for name, c := range clusters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := New(c, must.Get(secrets.New(c, firstRender)))
			output := r.output()
			for i, m := range c.Members {
				checkStrict(t, []byte(output["members/"+m.Name+".bu"]), []byte(output["members/"+m.Name+".ign"]))
				checkCertificates(t, r, i)
			}
			for path, again := range New(c, r.secrets).output() {
				if output[path] != again {
					t.Errorf("%s differs between two renders", path)
				}
			}
			for _, f := range must.Get(r.Files()) {
				if bytes.Contains(f.Content.Bytes(), []byte("PRIVATE KEY")) && !f.Secret {
					t.Errorf("%s holds a key, and others may read it", f.Path)
				}
			}
		})
	}
}

// checkStrict does what `butane --strict` and `ignition-validate` do.
func checkStrict(t *testing.T, bu, ign []byte) {
	t.Helper()
	translated, remarks, err := butanecli.TranslateBytes(bu, common.TranslateBytesOptions{})
	same := string(translated)+"\n" == string(ign)
	if isPacked(ign) {
		same = reflect.DeepEqual(installed(t, translated), installed(t, ign))
	}
	if err != nil || len(remarks.Entries) > 0 || !same {
		t.Errorf("Butane does not make the .ign of the .bu: %v %v", err, remarks)
	}
	config, remarks, err := v3_4.Parse(ign)
	if err != nil || len(remarks.Entries) > 0 || config.Ignition.Version != "3.4.0" {
		t.Errorf("Ignition says: %v %v", err, remarks)
	}
}

func checkCertificates(t *testing.T, r *Renderer, i int) {
	t.Helper()
	c, m, files := r.cluster, r.cluster.Members[i], r.onMember(i)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(files[member.TLSDir+"/ca.crt"]))
	hostOf := func(address string) string { return must.Get(url.Parse(address)).Hostname() }
	serverNames := append([]string{hostOf(c.ClientURL(m)), "localhost", "127.0.0.1", "::1"}, c.Certs.ExtraNames...)
	if c.Domain != "" {
		serverNames = append(serverNames, c.Domain, m.Hostname) // SRV discovery checks either
	}
	for _, client := range c.Clients {
		if shared := r.Endpoints(client); !slices.Equal(shared, c.Endpoints()) {
			serverNames = append(serverNames, hostOf(shared[0]))
		}
	}
	for pair, names := range map[string][]string{"server": serverNames, "peer": {hostOf(c.PeerURL(m))}} {
		leaf := must.Get(tls.X509KeyPair([]byte(files[member.TLSDir+"/"+pair+".crt"]),
			[]byte(files[member.TLSDir+"/"+pair+".key"]))).Leaf
		for _, name := range names {
			for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
				// On a machine whose clock is most of a day behind.
				options := x509.VerifyOptions{
					Roots: roots, DNSName: name, KeyUsages: []x509.ExtKeyUsage{usage},
					CurrentTime: firstRender.Add(-23 * time.Hour),
				}
				if _, err := leaf.Verify(options); err != nil {
					t.Errorf("%s of %s: %v", pair, m.Name, err)
				}
			}
		}
		if pair == "peer" && c.Network.Advertise == spec.AdvertiseDNS && len(leaf.IPAddresses) > 0 {
			t.Errorf("the peer certificate of %s is tied to an address", m.Name)
		}
	}
}

func TestAddingMembersAndClientsChangesOnlyTheMemberList(t *testing.T) {
	// A third member would change the default.
	const head = demo + "platform: vultr\nupdates: {strategy: staggered}\n"
	small := rendererOf(head + "clients: [{name: b}]\nmembers: [{name: etcd-1}, {name: etcd-3}]")
	large := small.edited(head + "clients: [{name: a}, {name: b}]\n" + clustertest.Numbered(5))
	for before, after := range []int{0, 2} {
		grown := large.onMember(after)
		for path, content := range small.onMember(before) {
			if (grown[path] != content) != (path == member.ClusterEnv) {
				t.Errorf("%s: before\n%s\nafter\n%s", path, content, grown[path])
			}
		}
	}
	before, after := small.output(), large.output()
	for _, path := range []string{"ca.crt", "clients/b/client.crt", "clients/b/client.key", "clients/admin/client.key"} {
		if before[path] == "" || before[path] != after[path] {
			t.Errorf("%s changed", path)
		}
	}
}

func TestNoTwoHoldersShareAKey(t *testing.T) {
	r := rendererOf(demo + "platform: aws\nclients: [{name: etcd-1}]\n" + clustertest.Numbered(2))
	keys := []string{
		r.output()["clients/etcd-1/client.key"], r.output()["clients/admin/client.key"],
		string(r.secrets.Issuer().PEM().Key),
	}
	for i := range 2 {
		keys = append(keys, r.onMember(i)[member.TLSDir+"/server.key"], r.onMember(i)[member.TLSDir+"/peer.key"])
	}
	slices.Sort(keys)
	if keys[0] == "" || len(slices.Compact(keys)) != 7 {
		t.Error("a key is missing or shared")
	}
}

func TestPushKeepsKeysOutOfTheConfigs(t *testing.T) {
	for delivery, want := range map[string]int{"push": 0, "embedded": 2} {
		bu := rendererOf(demo + "platform: aws\ncerts: {delivery: " + delivery + "}\n" +
			clustertest.Numbered(1)).output()["members/etcd-1.bu"]
		if got := strings.Count(bu, "BEGIN PRIVATE KEY"); got != want {
			t.Errorf("%s: %d keys", delivery, got)
		}
	}
}

func TestScriptsGoWhereEachSystemCanRunThem(t *testing.T) {
	for system, dir := range map[string]string{"fcos": "/usr/local/bin/", "flatcar": "/opt/bin/"} {
		r := rendererOf(demo + "platform: vultr\nos: " + system + "\n" + clustertest.Numbered(2))
		for _, name := range []string{"etcd-metadata", "etcd-member"} {
			if script := r.onMember(0)[dir+name]; !strings.HasPrefix(script, "#!") || script != r.onMember(1)[dir+name] {
				t.Errorf("%s%s is missing, or differs between members", dir, name)
			}
		}
		if bu := strings.ToLower(r.output()["members/etcd-1.bu"]); strings.Contains(bu, "afterburn") ||
			strings.Contains(bu, "coreos-metadata") {
			t.Error("a member relies on Afterburn, which is off by default")
		}
	}
}

// No test runs under SELinux, so this holds only that the labels are asked for.
func TestTheContainersDataAndKeysAreLabelledForSELinux(t *testing.T) {
	script := rendererOf(demo + "platform: vultr\n" + clustertest.Numbered(1)).onMember(0)["/usr/local/bin/etcd-member"]
	for _, volume := range []string{`-v "$data_dir:$data_dir:z"`, `-v "$(readlink -f $tls_dir):$tls_dir:ro,z"`} {
		if !strings.Contains(script, volume) {
			t.Errorf("the container has no %s", volume)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	r := rendererOf(demo + "platform: vultr\n" + clustertest.Numbered(64))
	for b.Loop() {
		must.Get(New(r.cluster, r.secrets).Files())
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}
