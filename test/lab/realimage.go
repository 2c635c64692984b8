//go:build lab

package lab

import (
	"encoding/json"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// realImage is the absolute path of a qcow2 image to boot in place of the
// test image, or empty.
func realImage(system spec.OS) string {
	return os.Getenv("ETCDGEN_LAB_" + strings.ToUpper(string(system)) + "_IMAGE")
}

// accelerator is QEMU's software emulation, unless the user asks for KVM.
func accelerator() string {
	if os.Getenv("ETCDGEN_LAB_KVM") == "1" {
		return "kvm"
	}
	return "tcg"
}

// withAdditions wraps a config in one that adds what the test image has built in:
// trust in the site's registry, and a copy of the journal for the host.
func withAdditions(t *testing.T, config string) string {
	t.Helper()
	var wrapper types.Config
	wrapper.Ignition.Version = types.MaxVersion.String()
	wrapper.Ignition.Config.Merge = []types.Resource{inline([]byte(config))}
	wrapper.Systemd.Units = []types.Unit{{Name: "lab-journal.service", Enabled: new(true)}}

	additions := os.DirFS("testimage/additions")
	must.Succeed(t, fs.WalkDir(additions, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(additions, path)
		wrapper.Storage.Files = append(wrapper.Storage.Files, types.File{
			Node:          types.Node{Path: "/" + path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Contents: inline(content)},
		})
		return err
	}))
	text, err := json.Marshal(wrapper)
	must.Succeed(t, err)
	return string(text)
}

func inline(content []byte) types.Resource {
	return types.Resource{Source: new(dataurl.New(content, "text/plain").String())}
}
