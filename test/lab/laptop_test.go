//go:build lab

package lab

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ulikunitz/xz"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

// nobody is the ID of the user who runs the trials, and of that user's group.
const nobody = 65534

// The download sites, in the laptop's namespace.
const etcdSite, systemSite = "127.0.0.2", "127.0.0.3:8080"

// A laptop is a namespace with no route out, in which a user who is not root runs trials. Every address
// there leads to listeners that stand in for production, and a call to one fails the test.
type laptop struct {
	*netlab.Namespace
	home, evidence string
	mirror         *mirror.Mirror

	mu    sync.Mutex
	calls []string
}

// newLaptop has mirrors with the system's test image, and with these images of etcd.
func newLaptop(t *testing.T, system spec.OS, images ...image) *laptop {
	t.Helper()
	if unsuitable != nil {
		netlab.Unavailable(t, unsuitable.Error())
	}
	netlab.Need(t, "setpriv")
	l := &laptop{home: must.Get(os.MkdirTemp("", "laptop")), evidence: keepEvidence(t), mirror: mirror.New(t)}
	t.Cleanup(func() { must.Succeed(t, os.RemoveAll(l.home)) })
	l.Namespace = netlab.New(t)
	t.Cleanup(func() { l.close(t) })
	must.Succeed(t, os.Chown(l.home, nobody, nobody))

	// The user may not enter root's home, where the cache is likely to be.
	must.Succeed(t, os.Mkdir(l.path("image"), 0o755))
	l.Bind(testImages[system], l.path("image"))
	l.write(t, "bin/etcdgen", readFile(t, etcdgenPath))
	l.write(t, "bin/etcdctl", readFile(t, filepath.Join(netlab.Tool(t, "etcd-3.6"), "etcdctl")))
	l.write(t, "bin/qemu-system-x86_64", fmt.Sprintf(qemuForTestImage, must.Get(exec.LookPath("qemu-system-x86_64")), kernelArguments(t)))
	l.publishSystem(t, system)
	l.publishEtcd(t, images)
	l.standInForProduction(t)
	return l
}

// qemuForTestImage adds to etcdgen's arguments. The test image has no boot loader, reads its config
// under one key on both systems, and copies its journal to a second console. It does with a simpler
// processor, which is quicker to emulate.
const qemuForTestImage = `#!/bin/bash
[[ $1 == -name ]] || exec %[1]s "$@"
[[ $* == *name=opt/com.coreos/config* ]] || set -- "$@" -fw_cfg "name=opt/com.coreos/config,file=$2.ign"
exec %[1]s "$@" -kernel ~/image/vmlinuz -initrd ~/image/initramfs -append %[2]q -cpu qemu64,+rdrand \
	-chardev "file,id=journal,append=on,path=$HOME/$2.journal" -device virtio-serial-pci,addr=2 -device virtconsole,chardev=journal
`

func (l *laptop) path(name string) string { return filepath.Join(l.home, name) }

func (l *laptop) write(t *testing.T, name, content string) {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	must.Succeed(t, os.WriteFile(l.path(name), []byte(content), 0o755))
}

func (l *laptop) serve(t *testing.T, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: waitTimeout}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// publishSystem publishes a signed image that only refers to the test image, and so is quick to download.
func (l *laptop) publishSystem(t *testing.T, system spec.OS) {
	t.Helper()
	l.Run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", l.path("image/root.raw"), l.path("system.qcow2"))
	image := []byte(readFile(t, l.path("system.qcow2")))
	if system == spec.Flatcar {
		l.mirror.Put("/amd64-usr/current/version.txt", []byte("FLATCAR_VERSION=4593.2.5\n"))
		l.mirror.Publish("/amd64-usr/4593.2.5/flatcar_production_qemu_image.img", image)
	} else {
		var packed bytes.Buffer
		packer := must.Get(xz.NewWriter(&packed))
		must.Get(packer.Write(image))
		must.Succeed(t, packer.Close())
		const release = "44.20260802.3.1"
		l.mirror.Put("/streams/stable.json", []byte(`{"architectures": {"x86_64": {"artifacts": {"qemu": {"release": "`+release+`"}}}}}`))
		l.mirror.Publish("/prod/streams/stable/builds/"+release+"/x86_64/fedora-coreos-"+release+"-qemu.x86_64.qcow2.xz", packed.Bytes())
	}
	l.write(t, "keys.gpg", string(l.mirror.Key.Public()))
	l.serve(t, l.Listen(systemSite), l.mirror)
}

func (l *laptop) publishEtcd(t *testing.T, images []image) {
	t.Helper()
	certificate, key, err := registry.NewCertificate(time.Now())
	must.Succeed(t, err)
	l.write(t, "ca.crt", string(certificate))
	l.write(t, "hosts", "127.0.0.1 localhost\n"+etcdSite+" "+registryName+"\n")
	l.Bind(l.path("hosts"), "/etc/hosts")
	config := &tls.Config{Certificates: []tls.Certificate{must.Get(tls.X509KeyPair(certificate, key))}}
	l.serve(t, tls.NewListener(l.Listen(etcdSite+":443"), config), registryOf(t, images...))
}

// standInForProduction makes every address local, loopback's and those of the cluster files alike.
func (l *laptop) standInForProduction(t *testing.T) {
	t.Helper()
	l.IP("route add local 0.0.0.0/0 dev lo", "route add local ::/0 dev lo")
	l.write(t, "resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
	l.Bind(l.path("resolv.conf"), "/etc/resolv.conf")
	called := func(what string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls = append(l.calls, what)
	}
	for _, port := range []string{"22", "53", "80", "2379", "2380", "2381", "2382", "3128", "9000"} {
		listener := l.Listen(":" + port)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				called("TCP " + conn.LocalAddr().String())
				_ = conn.Close()
			}
		}()
	}
	for _, port := range []string{"53", "123"} {
		var socket net.PacketConn
		must.Succeed(t, l.Do(func() (err error) {
			socket, err = net.ListenPacket("udp", ":"+port)
			return err
		}))
		t.Cleanup(func() { _ = socket.Close() })
		go func() {
			for packet := make([]byte, 512); ; {
				n, _, err := socket.ReadFrom(packet)
				if err != nil {
					return
				}
				called(fmt.Sprintf("UDP %s %q", port, packet[:n]))
			}
		}()
	}
}

// takeCalls returns those that production has had since it was last asked.
func (l *laptop) takeCalls() (calls []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls, l.calls = l.calls, nil
	return calls
}

func (l *laptop) close(t *testing.T) {
	if calls := l.takeCalls(); len(calls) > 0 {
		t.Errorf("production was called: %q", calls)
	}
	for _, pattern := range []string{"*.journal", "trial/machines/*.log"} {
		for _, path := range must.Get(filepath.Glob(l.path(pattern))) {
			writeFile(t, filepath.Join(l.evidence, filepath.Base(path)), readFile(t, path))
		}
	}
}

// try runs etcdgen as the user, and returns its standard output and its exit code.
func (l *laptop) try(t *testing.T, args ...string) (stdout string, code int) {
	t.Helper()
	cmd := l.Command("setpriv", append([]string{
		fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "env", "-i", "-C", l.home, "HOME=" + l.home,
		"PATH=" + l.path("bin") + ":/usr/bin:/bin", "SSL_CERT_FILE=" + l.path("ca.crt"), "etcdgen",
	}, args...)...)
	var out, log strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &log
	began := time.Now()
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	t.Logf("etcdgen %s (%v)\n%s%s", strings.Join(args, " "), time.Since(began).Round(time.Second), &log, &out)
	return out.String(), cmd.ProcessState.ExitCode()
}

// etcdgen is [laptop.try] for a command that must succeed.
func (l *laptop) etcdgen(t *testing.T, args ...string) string {
	t.Helper()
	out, code := l.try(t, args...)
	if code != 0 {
		t.Fatalf("etcdgen %s exits with %d", strings.Join(args, " "), code)
	}
	return out
}

// fromMirror completes the arguments of a command that starts a trial.
func (l *laptop) fromMirror(args ...string) []string {
	return append(args, "--mirror", "http://"+systemSite, "--signing-key", "keys.gpg", "--memory", "1GiB", "--wait", waitTimeout.String())
}
