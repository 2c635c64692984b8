package render

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// assets are the operating system's files, by their paths in a boot server's
// assets directory. They keep the names that they are published under, and the
// directories that matchbox's download scripts use. One that is not needed is empty.
type assets struct{ kernel, initrd, rootfs, image, signature string }

func assetsOf(c *spec.Cluster) assets {
	if c.OS == spec.FCOS {
		arch := "x86_64"
		if c.PXE.Arch == "arm64" {
			arch = "aarch64"
		}
		stem := fmt.Sprintf("fedora-coreos/fedora-coreos-%s-live-", c.PXE.Version)
		return assets{
			kernel: stem + "kernel." + arch, initrd: stem + "initramfs." + arch + ".img",
			rootfs: stem + "rootfs." + arch + ".img",
		}
	}
	stem := fmt.Sprintf("%s/%s/flatcar_production_", flatcarMirror(c.PXE), c.PXE.Version)
	files := assets{kernel: stem + "pxe.vmlinuz", initrd: stem + "pxe_image.cpio.gz"}
	if !c.LiveBoot() {
		files.image, files.signature = stem+"image.bin.bz2", stem+"image.bin.bz2.sig"
	}
	return files
}

// flatcarMirror is a directory for each processor, since the files' names do not tell them apart.
func flatcarMirror(pxe *spec.PXE) string {
	if pxe.Arch == "arm64" {
		return "flatcar-arm64"
	}
	return "flatcar"
}

// Assets is every file that the members of c fetch from the assets directory.
func Assets(c *spec.Cluster) []string {
	a := assetsOf(c)
	return slices.DeleteFunc([]string{a.kernel, a.initrd, a.rootfs, a.image, a.signature},
		func(path string) bool { return path == "" })
}

// Initrd is the one of the [Assets] that iPXE loads last.
func Initrd(c *spec.Cluster) string { return assetsOf(c).initrd }
