//go:build linux

package boot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// announce is 16-bit code that prints text on the first serial port, and halts.
func announce(text string) string {
	code := "\xba\xf8\x03" // mov dx, 0x3f8
	for _, c := range []byte(text) {
		code += "\xb0" + string(c) + "\xee" // mov al, c; out dx, al
	}
	return code + "\xfa\xf4" // cli; hlt
}

// printCommandLine is 16-bit code that prints the kernel's command line, from where the header points.
const printCommandLine = "\x8b\x36\x28\x02" + // mov si, [0x228]
	"\x8c\xd8\xc1\xe0\x04\x29\xc6" + // mov ax, ds; shl ax, 4; sub si, ax
	"\xba\xf8\x03" + // mov dx, 0x3f8
	"\xac\xee\x84\xc0\x75\xfa" // lodsb; out dx, al; test al, al; jnz back

// awkwardArgument has each character that kernelArguments admits.
const awkwardArgument = "a_b.c=d,:/+@%^~*?!()[]-"

// bootSector is a disk that a BIOS boots.
func bootSector(code string) string {
	return code + strings.Repeat("\x00", 510-len(code)) + "\x55\xaa" + blankDisk
}

var blankDisk = strings.Repeat("\x00", 1<<20)

// kernel is the least that iPXE takes for Linux: a bzImage's header, whose jump leads to code.
func kernel(code string) string {
	image := make([]byte, 8192)
	copy(image[0x1f1:], "\x04")                         // sectors of setup code
	copy(image[0x1fe:], "\x55\xaa\xeb\x7eHdrS\x06\x02") // the jump to 0x280; protocol 2.06
	copy(image[0x211:], "\x01")                         // loaded high
	copy(image[0x22c:], "\xff\xff\xff\x37")             // the highest address for an initrd
	copy(image[0x238:], "\xff\x07")                     // the longest command line
	copy(image[0x280:], code)
	return string(image)
}

// TestRealIPXE boots QEMU's BIOS and iPXE from the rendered dnsmasq file and serve.
// The firmware never tries a disk, and the interface that boots is the second.
func TestRealIPXE(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "qemu-system-x86_64", "dnsmasq")
	installed := bootSector(announce("=disk="))
	for name, c := range map[string]struct {
		way, bootFile string
		disks         []string
		want          string
	}{
		"a blank machine gets the installer":       {way: install, disks: []string{blankDisk}, want: "=network="},
		"an installed machine boots from its disk": {way: install, disks: []string{blankDisk, installed}, want: "=disk="},
		"a live machine comes by boot.ipxe": {way: live, bootFile: "/boot.ipxe",
			disks: []string{installed}, want: "=network="},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newDirectory(t)
			f.write("mine.bu", `kernel_arguments: {should_exist: ['mine="a b;$c"']}`)
			f.render(common + c.way + flatcar + "kernelArguments: ['" + awkwardArgument + "']\nbutane: [mine.bu]\n")
			f.write("assets/flatcar/1.2.3/flatcar_production_pxe.vmlinuz", kernel(printCommandLine+announce("=network=")))
			f.write("assets/flatcar/1.2.3/flatcar_production_pxe_image.cpio.gz", "initrd")
			dhcp := f.read("out/prod/dns/dnsmasq.conf")
			if c.bootFile != "" {
				dhcp = "dhcp-host=52:54:00:aa:00:11,10.20.0.11\ndhcp-boot=" + bootURL + c.bootFile + "\n"
			}
			f.write("dnsmasq.conf", dhcp)

			site := netlab.New(t)
			site.Bridge("boot", "10.20.0.2/24")
			site.IP("tuntap add tap0 mode tap", "link set tap0 master boot up")
			start(t, site.Command("dnsmasq", "--no-daemon", "--no-resolv", "--no-hosts", "--no-ping", "--leasefile-ro",
				"--dhcp-range=10.20.0.0,static", "--conf-file="+f.path("dnsmasq.conf"))).waitFor("DHCP, static leases")
			server := start(t, site.Command(etcdgen, "serve", f.path("cluster.yaml"), "--listen",
				"10.20.0.2:8080", "--assets", f.path("assets")))
			server.waitFor("serving prod on")

			args := strings.Fields(`-accel tcg -M pc,graphics=off -m 128 -nodefaults -display none -serial stdio
		-boot strict=on,reboot-timeout=0
				-netdev hubport,id=other,hubid=0 -device virtio-net-pci,netdev=other,mac=52:54:00:aa:00:99
				-netdev tap,id=boot,ifname=tap0,script=no,downscript=no
		-device virtio-net-pci,netdev=boot,mac=52:54:00:aa:00:11,bootindex=1`)
			for i, disk := range c.disks {
				f.write(fmt.Sprint("disk", i), disk)
				args = append(args, "-drive", "format=raw,file="+f.path(fmt.Sprint("disk", i)))
			}
			guest := start(t, site.Command("qemu-system-x86_64", args...))
			guest.waitFor(c.want)
			if c.want == "=network=" {
				last := map[string]string{install: awkwardArgument, live: awkwardArgument + ` mine="a b;$c"`}[c.way]
				wantText(t, "the kernel's command line", guest.log(), " "+last+"\x00")
			}
			wantText(t, "serve's log", server.log(), " 10.20.0.11:", `"GET /ipxe?mac=`+macOfA+`" 200 member a`)
			if c.want == "=disk=" && strings.Contains(server.log(), "pxe_image.cpio.gz\" 200") {
				t.Error("the installer was fetched")
			}
		})
	}
}
