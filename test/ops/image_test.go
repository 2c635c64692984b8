//go:build linux

package ops

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) writeBeside(name, text string) {
	must.Succeed(c.T, os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o600))
}

// The testbed's archives hold only the name of an image. The lab loads real ones.
func TestAnArchiveStartsAndUpgradesAMember(t *testing.T) {
	t.Parallel()
	config := func(version string) string {
		return embedded(1, "dataDisk: /dev/vdb", "etcd: {version: "+version+", pull: {archive: etcd.tar}}")
	}
	bed := testbed.New(t, config("3.6.17"))
	c, m := cluster{bed.Console()}, bed.Members()[0]
	m.SetRegistry(false)
	testbed.PowerOn(m)
	m.WaitForJournal("its archive has not been uploaded; run etcdgen apply")
	c.Expect(1, apply, "needs the archive etcd.tar", "podman save")
	c.writeBeside("etcd.tar", "localhost/saved:v3.6.17")
	c.followAdvice("has not been uploaded", "apply FILE")
	c.Expect(0, "status FILE")
	c.Expect(0, apply, nothingToDo)
	writer := c.StartWriter()

	t.Log("an archive that was not renewed is not taken for the new version")
	restarted := c.restarts(m)
	c.Render(config("3.7.4"))
	c.Expect(1, apply, "etcd.tar holds etcd 3.6.17, but etcd.version is 3.7.4")
	restarted()
	c.writeBeside("etcd.tar", "localhost/saved:v3.7.4")
	c.Expect(0, apply, "upload etcd.tar")

	t.Log("a reinstall finds the archive on the data disk")
	m.WipeSystemDisk()
	m.UserData = nil
	m.SetRegistry(false)
	testbed.PowerOn(m)
	c.awaitStatus("voter")
	c.CheckWrites(writer, m)
}

func TestAProxyAndALoginReachThePullAlone(t *testing.T) {
	t.Parallel()
	const proxy, login = "http://me:p%40ss@proxy.test:3128", "c2VjcmV0LWxvZ2lu"
	config := func(version, proxy string) string {
		return testbed.Config(1,
			"etcd: {version: "+version+", pull: {auth: auth.json, proxy: '"+proxy+"'}}")
	}
	bed := testbed.New(t, config("3.6.17", proxy))
	c, m := cluster{bed.Console()}, bed.Members()[0]
	requireProxy := func(proxy string) {
		m.Hook("podman", `[[ $1 != pull ]] || { [[ $HTTPS_PROXY = '`+proxy+`' ]] && grep -q `+login+
			` "$REGISTRY_AUTH_FILE"; } || exit 1; real "$@"`)
	}
	requireProxy(proxy)
	testbed.PowerOn(m)
	c.Expect(1, apply, "auth.json does not exist", "podman login")
	c.writeBeside("auth.json", `{"auths": {"gcr.io": {"auth": "`+login+`"}}}`)
	said := c.Expect(0, "render FILE") + c.Expect(0, apply, "write "+member.RegistryLogin)
	c.awaitStatus("voter")

	t.Log("an upgrade goes through a proxy that the same run brings")
	const next = "http://next.test:3128"
	requireProxy(next)
	c.Render(config("3.7.4", next))
	said += c.Expect(0, apply, "has the image")
	// The machine's /proc is the test's own, with other process numbers.
	environment := m.MustRun("sh", "-c",
		"mount -t proc proc /mnt && cat /mnt/$(podman inspect -f {{.State.Pid}} etcd-member)/environ")
	must.Succeed(t, testbed.Lacks(environment, "ETCD_NAME"))
	for what, text := range map[string]string{
		"etcdgen's output": said, "the journal": m.Journal(), "etcd's environment": environment,
		"the user-data": c.rendered("members", "etcd-1.bu"),
	} {
		if strings.Contains(text, login) || what != "the user-data" && strings.Contains(text, ".test:3128") {
			t.Errorf("%s has the login or the proxy", what)
		}
	}
}
