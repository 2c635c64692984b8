// Package metadata knows how a machine learns its private address on each
// platform, and provides the script that does it at boot.
//
// The script takes all its settings from the environment, the address of the
// metadata service included. It either writes /run/metadata/etcd with one
// private address that is usable on a local interface, or exits non-zero,
// leaves no such file and names the cause in its last line.
package metadata

import (
	"embed"
	"strings"
)

// A Platform is a cloud, or "metal" for machines without a metadata service.
type Platform struct {
	// Name is the platform's name in lower case, such as "vultr".
	Name string
	// BaseURL is what the script needs in METADATA_URL. It is empty on metal.
	BaseURL string
	// UserDataLimit is the size in bytes of the largest Ignition config that
	// the platform accepts, or 0 if no limit is known.
	UserDataLimit int
}

const linkLocal = "http://169.254.169.254"

// Each platform has a file platforms/NAME.sh that defines the function
// list_candidates. needs names the files of shared/ that it takes on top of the
// common ones; user-data is too small to carry them all everywhere. Either
// "configure" or "preconfigured" must be among them.
var platforms = []struct {
	Platform
	needs []string
}{
	{Platform{"metal", "", 0}, []string{"preconfigured"}},
	{Platform{"vultr", linkLocal, 0}, []string{"http", "json", "nics", "managers", "configure"}},
	{Platform{"aws", linkLocal, 16 << 10}, []string{"http", "words", "preconfigured"}},
	{Platform{"gcp", linkLocal, 256 << 10}, []string{"http", "words", "preconfigured"}},
	{Platform{"azure", linkLocal, 65535}, []string{"http", "json", "primary", "preconfigured"}},
	{Platform{"digitalocean", linkLocal, 64 << 10}, []string{"http", "json", "nics", "managers", "configure"}},
	{Platform{"hetzner", linkLocal, 32 << 10}, []string{"http", "words", "preconfigured"}},
	// OpenStack and Oracle count the base64 form.
	{Platform{"openstack", linkLocal, 65535 / 4 * 3}, []string{"http", "json", "words", "nics", "managers", "configure"}},
	{Platform{"scaleway", "http://169.254.42.42", 0}, []string{"http", "json", "nics", "preconfigured"}},
	{Platform{"akamai", linkLocal, 16 << 10}, []string{"http", "json", "nics", "managers", "configure"}},
	{Platform{"oracle", linkLocal, 32000 / 4 * 3}, []string{"http", "json", "nics", "primary", "managers", "configure"}},
	{Platform{"upcloud", linkLocal, 0}, []string{"http", "json", "nics", "primary", "managers", "configure"}},
}

//go:embed shared/*.sh platforms/*.sh
var sources embed.FS

// Names returns the names of all platforms, metal first.
func Names() []string {
	names := make([]string, len(platforms))
	for i, p := range platforms {
		names[i] = p.Name
	}
	return names
}

// Lookup returns the platform of that name, and whether there is one.
func Lookup(name string) (Platform, bool) {
	for _, p := range platforms {
		if p.Name == name {
			return p.Platform, true
		}
	}
	return Platform{}, false
}

// Script returns the bash script that finds the private address on p. It is the
// same for every machine. It is empty if p.Name is not one of [Names].
func (p Platform) Script() string {
	for _, known := range platforms {
		if known.Name != p.Name {
			continue
		}
		parts := []string{source("shared/head"), source("shared/address"), source("shared/local")}
		for _, name := range known.needs {
			parts = append(parts, source("shared/"+name))
		}
		parts = append(parts, source("platforms/"+p.Name),
			source("shared/choose"), source("shared/firewall"), source("shared/output"), source("shared/main"))
		return strings.Join(parts, "\n")
	}
	return ""
}

func source(name string) string {
	text, err := sources.ReadFile(name + ".sh")
	if err != nil {
		panic(err) // the table above names a file that is not embedded
	}
	return string(text)
}
