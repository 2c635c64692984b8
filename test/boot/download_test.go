//go:build linux

package boot

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

var flatcarFiles = []string{"pxe.vmlinuz", "pxe_image.cpio.gz", "image.bin.bz2"}

func flatcarFile(version, name string) string { return version + "/flatcar_production_" + name }

// flatcarMirror has two releases, and returns the flags that make it the only site that serve asks.
func flatcarMirror(t *testing.T) (*mirror.Mirror, []string) {
	m := mirror.New(t)
	for _, version := range []string{"1.2.3", "1.2.4"} {
		for _, name := range flatcarFiles {
			m.Publish("/amd64-usr/"+flatcarFile(version, name), []byte(version+" "+name))
		}
	}
	return m, []string{"--assets", "assets", "--download", "--mirror", m.URL, "--signing-key", m.KeyFile}
}

func TestServeDownloadsEachReleaseBeforeItBootsIt(t *testing.T) {
	t.Parallel()
	m, flags := flatcarMirror(t)
	f := rendered(t, common+install+flatcar)
	s := f.serve(flags...)
	wantText(t, "the log", s.log(), "flatcar_production_pxe.vmlinuz: downloading, 0 B of 17 B", "image.bin.bz2: the signature is good")
	for _, name := range flatcarFiles {
		wantText(t, name, s.want(200, "GET /assets/flatcar/"+flatcarFile("1.2.3", name)), "1.2.3 "+name)
	}
	s.want(200, "GET /assets/flatcar/"+flatcarFile("1.2.3", "image.bin.bz2.sig"))

	last, release := "/amd64-usr/"+flatcarFile("1.2.4", "image.bin.bz2"), make(chan struct{})
	finish := sync.OnceFunc(func() { close(release) })
	defer finish()
	m.Intercept(last, func(w http.ResponseWriter, _ *http.Request) {
		<-release
		_, _ = io.WriteString(w, "1.2.4 image.bin.bz2")
	})
	f.write("cluster.yaml", strings.Replace(common+install+flatcar, "1.2.3", "1.2.4", 1))
	wantText(t, "the script during the download", s.want(200, "GET /ipxe?mac="+macOfA), "/1.2.3/")
	finish()
	netlab.Eventually(t, waitTimeout, "the new release", func() error {
		if script := s.want(200, "GET /ipxe?mac="+macOfA); !strings.Contains(script, "/1.2.4/") {
			return fmt.Errorf("%s%s", script, s.log())
		}
		return nil
	})
	s.want(200, "GET /assets/flatcar/"+flatcarFile("1.2.4", "image.bin.bz2"))
}

func TestAFailedDownloadLeavesNothingToServe(t *testing.T) {
	t.Parallel()
	const kernel = "/amd64-usr/1.2.3/flatcar_production_pxe.vmlinuz"
	for name, c := range map[string]struct {
		want  string
		spoil func(*testing.T, directory, *mirror.Mirror)
	}{
		"a wrong signature": {"has no good signature", func(_ *testing.T, _ directory, m *mirror.Mirror) { m.Put(kernel, []byte("other")) }},
		"a cut download": {"cut before the end", func(_ *testing.T, _ directory, m *mirror.Mirror) {
			m.Intercept(kernel, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "17")
				_, _ = io.WriteString(w, "1.2.3")
			})
		}},
		"a full disk": {"no space left on device\n  hint: make room", func(t *testing.T, f directory, m *mirror.Mirror) {
			netlab.Isolated(t)
			must.Succeed(t, os.Mkdir(f.path("assets"), 0o755), syscall.Mount("tmpfs", f.path("assets"), "tmpfs", 0, "size=1m"))
			t.Cleanup(func() {
				if left := f.files("assets"); len(left) != 1 || left["flatcar/1.2.3/.download.lock"] != "" {
					t.Errorf("%d files still fill the disk", len(left))
				}
				must.Succeed(t, syscall.Unmount(f.path("assets"), syscall.MNT_DETACH))
			})
			m.Publish(kernel, make([]byte, 2<<20))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, flags := flatcarMirror(t)
			f := rendered(t, common+install+flatcar)
			c.spoil(t, f, m)
			got := finish(f.command(etcdgen, append([]string{"serve", "cluster.yaml", "--listen", "127.0.0.1:0"}, flags...)...))
			if got.status != 1 || !strings.Contains(got.stderr, c.want) || strings.Contains(got.stderr, "serving") {
				t.Errorf("%+v", got)
			}
			s := f.serve("--assets", "assets")
			s.want(404, "GET /assets/flatcar/1.2.3/flatcar_production_pxe.vmlinuz")
			for name := range f.files("assets") {
				s.want(404, "GET /assets/"+name)
			}
		})
	}
}

func BenchmarkServeTo64Machines(b *testing.B) {
	const machines, size = 64, 1_000_000_000
	f := rendered(b, common+install)
	f.write("assets/image", "")
	image := must.Get(os.OpenFile(f.path("assets/image"), os.O_WRONLY, 0))
	// The rest is a hole, which costs no disk.
	must.Get(io.CopyN(image, rand.NewChaCha8([32]byte{}), 16<<20))
	must.Succeed(b, image.Truncate(size), image.Close())
	s := f.serve("--assets", "assets")
	b.SetBytes(machines * size)
	for b.Loop() {
		var clients sync.WaitGroup
		for range machines {
			clients.Go(func() {
				response := must.Get(http.DefaultClient.Do(
					must.Get(http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+s.address+"/assets/image", nil))))
				defer response.Body.Close()
				// A wrapper, since io.Discard would read in small pieces.
				if n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, 256<<10)); n != size {
					b.Errorf("got %d bytes: %v", n, err)
				}
			})
		}
		clients.Wait()
	}
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid)))
	peak := must.Get(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
	b.ReportMetric(peak, "peak-MiB")
	if peak > 100 {
		b.Errorf("serve took %.0f MiB", peak)
	}
}
