package mirror

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// ImageArchive is a container image with that name as docker save writes it. Nothing can run it.
func ImageArchive(name, arch, layer string) []byte {
	return Tar(
		"manifest.json", fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["1/layer.tar"]}]`, name),
		"config.json", fmt.Sprintf(`{"os": "linux", "architecture": %q}`, arch), "1/layer.tar", layer)
}

// Tar archives files, each given as a name and its content.
func Tar(files ...string) []byte {
	var text bytes.Buffer
	archive := tar.NewWriter(&text)
	for ; len(files) > 0; files = files[2:] {
		must.Get(0, archive.WriteHeader(&tar.Header{Name: files[0], Mode: 0o644, Size: int64(len(files[1]))}))
		must.Get(archive.Write([]byte(files[1])))
	}
	must.Get(0, archive.Close())
	return text.Bytes()
}

// QCOW2Header is as much of a disk image of that size as etcdgen reads.
func QCOW2Header(size uint64) []byte {
	return binary.BigEndian.AppendUint64(append([]byte("QFI\xfb"), make([]byte, 20)...), size)
}
