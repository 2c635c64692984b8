//go:build linux

package boot

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// A server is `etcdgen serve` on loopback.
type server struct {
	process
	address string
}

func (f directory) serve(flags ...string) server {
	f.t.Helper()
	p := start(f.t, f.command(etcdgen, append([]string{"serve", "cluster.yaml", "--listen", "127.0.0.1:0"}, flags...)...))
	p.waitFor("serving prod on")
	return server{p, regexp.MustCompile(`on http://(\S+)`).FindStringSubmatch(p.log())[1]}
}

// ask sends a request line as it is, where an HTTP client would tidy it.
func ask(conn net.Conn, line string, headers ...string) (status int, body string, err error) {
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: boot\r\n%s\r\n", line, strings.Join(append(headers, ""), "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func (s server) want(wantStatus int, line string, headers ...string) string {
	t := s.logs.t
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	must.Succeed(t, err)
	defer conn.Close()
	status, body, err := ask(conn, line, headers...)
	must.Succeed(t, err)
	if status != wantStatus {
		t.Errorf("%s: status %d, want %d: %.200s", line, status, wantStatus, body)
	}
	return body
}

func TestServeAnswersAsMatchboxDoes(t *testing.T) {
	t.Parallel()
	for name, config := range pxeClusters {
		t.Run(name, func(t *testing.T) {
			f := rendered(t, config)
			m := f.matchbox()
			must.Succeed(t, os.RemoveAll(f.path("out")))
			before := f.files(".")
			s := f.serve()
			wantText(t, "/boot.ipxe", s.want(200, "GET /boot.ipxe"), "#!ipxe\n", "chain ipxe?mac=${netX/mac:hexhyp}")
			for _, query := range []string{"mac=" + macOfA, "uuid=&mac=52:54:00:AA:00:12",
				"mac=525400aa0011", "mac=5254.00aa.0012&stage=install"} {
				if got, want := s.want(200, "GET /ipxe?"+query), m.ipxe(query); got != want {
					t.Errorf("/ipxe?%s:\n%s\nwant:\n%s", query, got, want)
				}
				if got := s.want(200, "GET /ignition?"+query); got != m.ignition(query) || holdsKey(t, got) {
					t.Errorf("/ignition?%s differs from matchbox's, or holds a key", query)
				}
			}
			must.Succeed(t, s.Process.Signal(syscall.SIGTERM))
			must.Succeed(t, s.Wait())
			if !maps.Equal(before, f.files(".")) {
				t.Error("serve wrote to the directory")
			}
		})
	}
}

func TestServeRefusesAndLogsOneLineARequest(t *testing.T) {
	t.Parallel()
	s := rendered(t, common+live).serve()
	lines := strings.Count(s.log(), "\n")
	for _, c := range []struct {
		request string
		status  int
		logged  string
	}{
		{"GET /ignition?mac=" + macOfA, 200, "200 member a\n"},
		{"GET /ipxe?mac=52-54-00-AA-00-99", 404, "404 unknown MAC 52:54:00:aa:00:99\n"},
		{"GET /ignition?mac=52-54-00-aa-00-98", 404, "404 unknown MAC 52:54:00:aa:00:98\n"},
		{"GET /ignition", 400, `/ignition" 400 missing or malformed MAC`},
		{"GET /ipxe?mac=52-54-00-aa-00", 400, `aa-00" 400`},
		{"GET /ipxe?mac=52-54-00-aa-00-11-00-00", 400, `00-00" 400`},
		{"GET /ipxe?mac=${mac}", 400, `{mac}" 400`},
		{"GET /ipxe?mac=%0Asecond%20line%1B[2J", 400, `[2J" 400`},
		{"GET /a\u009b\u202e%0A", 404, `"GET /a\u009b\u202e%0A" 404`},
		{"GET /" + strings.Repeat("x", 4000), 404, `xxx" 404`},
		{"POST /ignition?mac=" + macOfA, 405, "405 only GET"},
		{"GET /assets/cluster.yaml", 404, "404 no such asset"},
	} {
		s.want(c.status, c.request)
		s.waitFor(c.logged)
		lines++
	}
	log := s.log()
	if strings.Count(log, "\n") != lines || !regexp.MustCompile(`^([ -~]{1,300}\n)+$`).MatchString(log) {
		t.Errorf("want %d short lines of plain text:\n%q", lines, log)
	}
}

func TestServeKeepsToTheAssetsDirectory(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+live+flatcar)
	f.write("assets/flatcar/1.2.3/flatcar_production_pxe.vmlinuz", "0123456789")
	f.write("assets/.hidden/file", "private")
	must.Succeed(t, os.Symlink("flatcar/1.2.3", f.path("assets/current")))
	must.Succeed(t, os.Symlink("../secrets", f.path("assets/up")))
	must.Succeed(t, os.Symlink(f.path("secrets/prod.yaml"), f.path("assets/absolute")))
	must.Succeed(t, syscall.Mkfifo(f.path("assets/pipe"), 0o600))
	s := f.serve("--assets", "assets")
	if log := s.log(); strings.Contains(log, "vmlinuz") || !strings.Contains(log, "pxe_image.cpio.gz: no such file") {
		t.Errorf("want a warning of the missing asset alone:\n%s", log)
	}

	if got := s.want(200, "GET /assets/flatcar/1.2.3/flatcar_production_pxe.vmlinuz"); got != "0123456789" {
		t.Errorf("the kernel is %q", got)
	}
	if got := s.want(206, "GET /assets/current/flatcar_production_pxe.vmlinuz", "Range: bytes=7-"); got != "789" {
		t.Errorf("the kernel's end is %q", got)
	}
	for _, name := range []string{
		"", "flatcar", "flatcar/", ".hidden/file", "pipe", "up/prod.yaml", "absolute", "%00",
		"../secrets/prod.yaml", "%2e%2e/secrets/prod.yaml", "..%2fsecrets%2fprod.yaml",
		`..%5csecrets%5cprod.yaml`, f.path("secrets/prod.yaml"),
	} {
		s.want(404, "GET /assets/"+name)
	}
}

func TestServeRefusesToStart(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+live)
	f.write("plain.yaml", common)
	f.write("new/cluster.yaml", common+live)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer taken.Close()
	const listen = " --listen 127.0.0.1:0"
	for args, want := range map[string]outcome{
		"cluster.yaml":                                   {status: 2, stderr: "--listen needs"},
		"cluster.yaml --listen 8080":                     {status: 2, stderr: "--listen needs"},
		"cluster.yaml --listen " + taken.Addr().String(): {status: 1, stderr: "already in use"},
		"plain.yaml" + listen:                            {status: 1, stderr: "pxe: is required"},
		"new/cluster.yaml" + listen:                      {status: 1, stderr: "etcdgen render"},
		"cluster.yaml --assets missing" + listen:         {status: 1, stderr: "missing: no such file"},
		"cluster.yaml --assets ." + listen:               {status: 1, stderr: "holds the secrets file"},
		"cluster.yaml --assets out" + listen:             {status: 1, stderr: "holds the clients' keys"},
	} {
		got := finish(f.command("timeout", append([]string{"60", etcdgen, "serve"}, strings.Fields(args)...)...))
		if got.status != want.status || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("serve %s: %+v, want %+v", args, got, want)
		}
	}
	if len(f.files("new")) != 1 {
		t.Error("serve made secrets")
	}
}

func TestServeListensOnlyWhereTold(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "ss")
	f := rendered(t, common+live)
	for _, address := range []string{"127.0.0.2:8080", "0.0.0.0:8080"} {
		host := netlab.New(t)
		start(t, host.Command(etcdgen, "serve", f.path("cluster.yaml"), "--listen", address)).waitFor("serving prod on")
		if sockets := host.Run("ss", "-Hltun"); strings.Count(sockets, "\n") != 1 ||
			!strings.Contains(sockets, " "+address+" ") {
			t.Errorf("--listen %s opens:\n%s", address, sockets)
		}
	}
}

func TestServePicksUpEditsAndKeepsTheLastGoodState(t *testing.T) {
	t.Parallel()
	const rest = live + "butane: [own.bu]\ncerts: {delivery: embedded}\n"
	const snippet = "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/motd, contents: {local: motd}}]}\n"
	const c = "  - {name: c, ip: 10.20.0.13, mac: 52-54-00-aa-00-13}\n"
	f := newDirectory(t)
	f.write("own.bu", snippet)
	f.write("motd", "one")
	f.render(common + rest)
	s := f.serve()
	last := s.want(200, "GET /ignition?mac="+macOfA)
	expect := func(after string, changed bool) {
		t.Helper()
		now := s.want(200, "GET /ignition?mac="+macOfA)
		if changed != (now != last) {
			t.Errorf("after %s: changed = %v", after, !changed)
		}
		last = now
	}
	expect("nothing", false)
	s.want(404, "GET /ipxe?mac=52-54-00-aa-00-13")
	f.write("cluster.yaml", common+c+rest)
	expect("a new member", true)
	s.want(200, "GET /ipxe?mac=52-54-00-aa-00-13")
	f.write("own.bu", strings.Replace(snippet, "/etc/motd", "/etc/issue", 1))
	expect("an edit of the Butane file", true)
	f.write("motd", "two")
	expect("an edit of a file that it pulls in", true)
	other := rendered(t, common)
	f.write("secrets/prod.yaml", other.read("secrets/prod.yaml"))
	expect("secrets that the lock file does not name", false)
	f.write("cluster.lock", other.read("cluster.lock"))
	expect("new secrets", true)

	for name, broken := range map[string]string{
		"cluster.yaml": common + c + rest + "colour: red\n", "secrets/prod.yaml": "",
		// This one is valid until it is rendered.
		"own.bu": strings.Replace(snippet, "/etc/motd", "/etc/etcd/etcd.env", 1),
	} {
		good, earlier := f.read(name), len(s.log())
		f.write(name, broken)
		expect("breaking "+name, false)
		expect("breaking "+name, false)
		if told := strings.Count(s.log()[earlier:], "keeping the last good configuration: "+name+":"); told != 1 {
			t.Errorf("the fault in %s was logged %d times:\n%s", name, told, s.log())
		}
		must.Succeed(t, os.Remove(f.path(name)))
		expect("deleting "+name, false)
		f.write(name, good)
	}
	f.write("cluster.yaml", common+rest)
	s.want(404, "GET /ipxe?mac=52-54-00-aa-00-13")
}

func TestServeHolds200Clients(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+install)
	image := strings.Repeat("image", 50_000)
	f.write("assets/image", image)
	s := f.serve("--assets", "assets")
	want := map[string]string{
		"/ignition?mac=" + macOfA:         f.read("out/prod/members/a.ign"),
		"/ignition?mac=52-54-00-aa-00-12": f.read("out/prod/members/b.ign"),
		"/assets/image":                   image,
	}
	// No client hangs up before all have been served.
	var clients sync.WaitGroup
	for range 200 {
		conn, err := net.Dial("tcp", s.address)
		must.Succeed(t, err)
		defer conn.Close()
		clients.Go(func() {
			for path, content := range want {
				if status, body, err := ask(conn, "GET "+path); err != nil || body != content {
					t.Errorf("%s: status %d, %d bytes, %v", path, status, len(body), err)
				}
			}
		})
	}
	clients.Wait()
}
