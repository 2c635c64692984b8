package butane

import (
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4/types"
)

// A Need is something outside a config without which Ignition fails: a URL, a disk or a TPM.
type Need struct {
	Origin
	Value string
}

// RemoteSources are the URLs that Ignition would call for the snippet, or for a config inside it.
func (s *Snippet) RemoteSources() []Need {
	return s.needs(s.configTree, false, func(c types.Config) (urls []string) {
		resources := slices.Concat(c.Ignition.Config.Merge, []types.Resource{c.Ignition.Config.Replace},
			c.Ignition.Security.TLS.CertificateAuthorities)
		for _, file := range c.Storage.Files {
			resources = append(append(resources, file.Contents), file.Append...)
		}
		for _, volume := range c.Storage.Luks {
			resources = append(resources, volume.KeyFile)
			for _, tang := range volume.Clevis.Tang {
				urls = append(urls, tang.URL)
			}
		}
		for _, r := range resources {
			if isRemote(r) {
				urls = append(urls, *r.Source)
			}
		}
		return urls
	})
}

// Devices are the disks that Ignition would wait for.
func (s *Snippet) Devices() []Need {
	return s.needs(s.configTree, false, func(c types.Config) (devices []string) {
		for _, disk := range c.Storage.Disks {
			devices = append(devices, disk.Device)
		}
		for _, array := range c.Storage.Raid {
			for _, device := range array.Devices {
				devices = append(devices, string(device))
			}
		}
		for _, volume := range c.Storage.Luks {
			devices = append(devices, valueOf(volume.Device))
		}
		for _, fileSystem := range c.Storage.Filesystems {
			devices = append(devices, fileSystem.Device)
		}
		return devices
	})
}

// TPMs has an entry for each volume that Ignition would bind to the machine's TPM.
func (s *Snippet) TPMs() []Need {
	return s.needs(s.configTree, false, func(c types.Config) (fields []string) {
		for _, volume := range c.Storage.Luks {
			if valueOf(volume.Clevis.Tpm2) {
				fields = append(fields, "tpm2")
			}
		}
		return fields
	})
}

func (s *Snippet) needs(tree configTree, nested bool, of func(types.Config) []string) (needs []Need) {
	for _, value := range of(tree.config) {
		needs = append(needs, Need{s.origin(value, nested), value})
	}
	for _, child := range tree.children {
		needs = append(needs, s.needs(child, true, of)...)
	}
	return needs
}
