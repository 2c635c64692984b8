package butane

import (
	"github.com/coreos/ignition/v2/config/v3_4/types"
)

// Wrap returns an Ignition config that has these files and enables these units, and that merges
// another config over them. That one stays as it is, byte for byte.
func Wrap(config []byte, files []File, enabled ...string) []byte {
	var wrapper types.Config
	wrapper.Ignition.Version = types.MaxVersion.String()
	// A guest takes quadratic time to read a config from QEMU.
	wrapper.Ignition.Config.Merge = []types.Resource{resource(string(base64URL(gzipped(Parts{config}))), "gzip")}
	for _, file := range files {
		wrapper.Storage.Files = append(wrapper.Storage.Files, types.File{
			Node:          types.Node{Path: file.Path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Contents: types.Resource{Source: new(textURL(file.Content))}, Mode: new(int(file.Mode))},
		})
	}
	for _, unit := range enabled {
		wrapper.Systemd.Units = append(wrapper.Systemd.Units, types.Unit{Name: unit, Enabled: new(true)})
	}
	return marshal(wrapper)
}
