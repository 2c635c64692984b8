// Package ipxe finds the stock build of iPXE that a machine's firmware loads first.
package ipxe

import (
	"fmt"
	"os"
	"path"
	"strings"
)

// A Firmware is a kind of machine, as far as iPXE's builds differ.
type Firmware string

// The firmwares that members may have.
const (
	BIOS    Firmware = "BIOS"
	UEFI    Firmware = "UEFI"
	ARMUEFI Firmware = "UEFI on arm64"
)

// Firmwares are those of a value of pxe.arch.
func Firmwares(arch string) []Firmware {
	if arch == "arm64" {
		return []Firmware{ARMUEFI}
	}
	return []Firmware{BIOS, UEFI}
}

// A Program is one build of iPXE.
type Program struct {
	// Name is what the firmware asks for, and Source where the program was found.
	Name, Source string
	Content      []byte
}

// Programs has one for each firmware for which one was found.
type Programs map[Firmware]Program

// AssetDir is their directory among the assets.
const AssetDir = "ipxe"

// candidates are in order of preference. The builds that use the firmware's own driver come
// first, since iPXE's drivers hang some servers. The paths are Debian's, and then Fedora's.
var candidates = map[Firmware]struct{ assets, system []string }{
	BIOS: {[]string{"undionly.kpxe"}, []string{"/usr/lib/ipxe/undionly.kpxe", "/usr/share/ipxe/undionly.kpxe"}},
	UEFI: {[]string{"snponly.efi", "snp.efi", "ipxe.efi"}, []string{
		"/usr/lib/ipxe/snponly.efi", "/usr/lib/ipxe/ipxe.efi",
		"/usr/share/ipxe/ipxe-snponly-x86_64.efi", "/usr/share/ipxe/ipxe-x86_64.efi",
	}},
	ARMUEFI: {[]string{"snponly-arm64.efi", "snp-arm64.efi", "ipxe-arm64.efi"}, []string{
		"/usr/lib/ipxe/ipxe-arm64.efi", "/usr/share/ipxe/arm64-efi/snponly.efi",
	}},
}

// Find prefers the assets to the system's package. readAsset fails for one that is not to be served.
func Find(readAsset func(name string) ([]byte, error)) Programs {
	programs := Programs{}
	for firmware, places := range candidates {
		try := func(name, source string, read func(string) ([]byte, error)) {
			if _, found := programs[firmware]; found {
				return
			}
			if content, err := read(source); err == nil && len(content) > 0 {
				programs[firmware] = Program{name, source, content}
			}
		}
		for _, name := range places.assets {
			try(name, AssetDir+"/"+name, readAsset)
		}
		for _, source := range places.system {
			name := path.Base(source)
			if firmware == ARMUEFI {
				name = places.assets[0] // Fedora's has the name of an x86 build
			}
			try(name, source, os.ReadFile)
		}
	}
	return programs
}

// Remedy says how to get the program for a firmware.
func Remedy(firmware Firmware) string {
	return fmt.Sprintf("install your system's package of iPXE, or put %s into %s/ in --assets, and start serve again",
		strings.Join(candidates[firmware].assets, " or "), AssetDir)
}

// retryScript is what recent builds for UEFI run in place of their one attempt, which
// fails if the site's DHCP server is more than two seconds ahead of the proxy.
const retryScript = "#!ipxe\nautoboot ||\nautoboot ||\nautoboot\n"

// File is the content of a program, or of the script that iPXE looks for beside it.
func (p Programs) File(name string) (content []byte, ok bool) {
	if name == "autoexec.ipxe" {
		return []byte(retryScript), true
	}
	for _, program := range p {
		if program.Name == name {
			return program.Content, true
		}
	}
	return nil, false
}
