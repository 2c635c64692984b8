//go:build linux

package boot

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func (s server) post(wantStatus int, path, body string) string {
	t := s.logs.t
	t.Helper()
	response := must.Get(http.DefaultClient.Do(
		must.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.address+path, strings.NewReader(body)))))
	defer response.Body.Close()
	var answer strings.Builder
	must.Succeed(t, response.Write(&answer))
	if response.StatusCode != wantStatus {
		t.Errorf("%s: %s", path, &answer)
	}
	return answer.String()
}

func TestDiscoveryLeadsFromAFileWithoutMembersToAnInstall(t *testing.T) {
	t.Parallel()
	const report = "mac " + macOfA + "\nvendor \x1b[2J\ndisk /dev/sda\nsectors 937500000\nlink /dev/disk/by-id/ata-Fast_1\n"
	for _, system := range []string{"fcos", "flatcar"} {
		head, _, _ := strings.Cut(common, "members:")
		head += "os: " + system + "\nnetwork: {cidr: 10.20.0.0/24}\npxe: {url: '" + bootURL + "', version: 1.2.3}\n"
		f := newDirectory(t)
		f.write("cluster.yaml", head)
		s := f.serve("--discover")
		wantText(t, "the log", s.log(), "ANY machine")

		script := s.want(200, "GET /ipxe?mac="+macOfA)
		const config = "/ignition?mac=" + macOfA + "&stage=discover"
		wantText(t, "the script", script, config)
		machine := unpack(t, s.want(200, "GET "+config))
		if machine["etcd-discover.service"] == "" || machine["etcd-install.service"] != "" || strings.Contains(script, "sanboot") {
			t.Errorf("it boots %s with %v", script, machine)
		}
		s.want(404, "GET /ignition?mac="+macOfA)
		s.post(400, "/discover", "mac nonsense")
		s.post(400, "/discover", report+strings.Repeat("\n", 1<<16))
		wantText(t, "the answer", s.post(200, "/discover", report), "waiting")
		s.waitFor("blank\n\n")
		log := s.log()
		if len(f.files(".")) != 1 || strings.Contains(log, "\x1b") {
			t.Errorf("serve wrote a file, or passed an escape on:\n%q", log)
		}

		block, _, _ := strings.Cut(log[strings.Index(log, "members:\n"):], "\n\n")
		f.write("cluster.yaml", head+block)
		wantText(t, "the answer before render", s.post(200, "/discover", report), "waiting")
		s.waitFor("etcdgen render")
		f.run(etcdgen, "render", "cluster.yaml")
		wantText(t, "the answer after render", s.post(200, "/discover", report), "listed")
		installer := unpack(t, s.want(200, "GET /ignition?stage=install&mac="+macOfA))
		wantText(t, "the installer", installer["/etc/etcd/install.env"], "DISK=/dev/disk/by-id/ata-Fast_1\n")
		if late := unpack(t, s.want(200, "GET "+config)); late["etcd-member.service"] != "" {
			t.Error("a machine that was listed while it booted gets the member's config in memory")
		}
	}
}

func TestServeShowsProgressWithoutTheSecretsFile(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+install+flatcar)
	want := f.read("out/prod/members/a.ign")
	must.Succeed(t, os.RemoveAll(f.path("secrets")), os.RemoveAll(f.path("out")))
	f.write("assets/flatcar/1.2.3/flatcar_production_pxe_image.cpio.gz", "initrd")
	s := f.serve("--assets", "assets")
	s.want(200, "GET /ipxe?mac="+macOfA)
	s.want(200, "GET /assets/flatcar/1.2.3/flatcar_production_pxe_image.cpio.gz")
	if s.want(200, "GET /ignition?mac="+macOfA) != want {
		t.Error("the config differs from the rendered one")
	}
	for _, step := range []string{"disk-not-blank", "installing", "installed"} {
		s.post(204, "/progress?mac="+macOfA+"&step="+step, "")
	}
	s.want(200, "GET /ipxe?mac="+macOfA)
	s.post(204, "/progress?mac=52-54-00-aa-00-12&step=installed", "")
	wantText(t, "the log", s.log(), "b: has not booted from here yet", "a: has its boot script (step 2 of 6)",
		"a: is loading the operating system", "a: has its config", "a: has stopped, since /dev/vda is not blank",
		"a: is being installed on /dev/vda (step 5 of 6)", "1 of 2 members have come that far; the others: b",
		"`etcdgen apply cluster.yaml --wait 20m`")

	s.post(400, "/progress?mac="+macOfA+"&step=%1b", "")
	s.post(404, "/progress?mac=52-54-00-aa-00-99&step=installed", "")
	s.post(404, "/discover", "mac 52-54-00-aa-00-99")
	s.want(404, "GET /ignition?stage=discover&mac="+macOfA)
}
