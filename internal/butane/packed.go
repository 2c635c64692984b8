package butane

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	vpath "github.com/coreos/vcontext/path"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/member"
)

// SizeHint is the remedy for Butane that is over [MaxSize].
const SizeHint = "serve large files over HTTP, and name them with `source:` and `verification.hash`"

// An unpacker looks into what a Butane file holds in packed form: compressed files, and
// the configs that it merges. It stops at [MaxSize], and keeps only those configs in memory.
type unpacker struct{ size int64 }

// checkPacked returns the size of all content once it is unpacked. It remarks on the first that is refused.
func (l *localFiles) checkPacked() int64 {
	var u unpacker
	resources(l.config, func(r *base.Resource, at vpath.ContextPath) {
		if l.remarks.IsFatal() {
			return
		}
		content := dataIn(r.Source)
		if r.Inline != nil {
			content = strings.NewReader(*r.Inline)
		} else if r.Local != nil {
			path, err := l.locate(*r.Local)
			if err != nil {
				return // Butane reports it
			}
			file, err := os.Open(path)
			if err != nil {
				return // and this too
			}
			defer file.Close()
			content = file
		}
		l.remarks.AddOnError(at, u.add(content, r.Compression, at.Path[1] == "config", 0))
	})
	return u.size
}

// dataIn is empty for a source that the machine fetches.
func dataIn(source *string) io.Reader {
	url, err := dataurl.DecodeString(valueOf(source))
	if err != nil {
		return strings.NewReader("")
	}
	return bytes.NewReader(url.Data)
}

// add counts content as far as it can be read, which is as far as Ignition or apply would get.
func (u *unpacker) add(content io.Reader, compression *string, isConfig bool, depth int) error {
	// Each entry of a config takes about this much memory once it is parsed, however short its text.
	const entrySize = 256
	if valueOf(compression) == "gzip" {
		unzipped, err := gzip.NewReader(content)
		if err != nil {
			return nil //nolint:nilerr // nothing of it can be unpacked
		}
		content = unzipped
	}
	var text chunks
	keep := io.Discard
	if isConfig {
		keep = &text
	}
	length, _ := io.CopyN(keep, content, MaxSize-u.size+1)
	u.size += length
	for _, part := range text {
		u.size += entrySize * int64(bytes.Count(part, []byte(",")))
	}
	switch {
	case u.size > MaxSize:
		return advice{fmt.Sprintf("with this, the Butane file unpacks to more than the limit of %d MiB", MaxSize>>20), SizeHint}
	case depth > maxDepth:
		return advice{fmt.Sprintf("this merges configs more than %d levels deep", maxDepth), "merge them side by side"}
	case isConfig:
		return u.addConfig(Parts(text).Bytes(), depth)
	}
	return nil
}

func (u *unpacker) addConfig(text []byte, depth int) error {
	var config types.Config
	_ = json.Unmarshal(text, &config) // a config that Ignition cannot read writes nothing
	if paths := clashingPaths(config, tlsPaths); len(paths) > 0 {
		return advice{
			"a config that this merges writes " + paths[0] + ", which clashes with what etcdgen keeps there",
			"use another name; the certificates, keys and revocation list in " + member.TLSDir + " are etcdgen's",
		}
	}
	files := config.Ignition.Security.TLS.CertificateAuthorities
	for _, f := range config.Storage.Files {
		files = append(append(files, f.Contents), f.Append...)
	}
	for _, volume := range config.Storage.Luks {
		files = append(files, volume.KeyFile)
	}
	for i, r := range slices.Concat(files, config.Ignition.Config.Merge, []types.Resource{config.Ignition.Config.Replace}) {
		if r.Source == nil {
			continue
		}
		if err := u.add(dataIn(r.Source), r.Compression, i >= len(files), depth+1); err != nil {
			return err
		}
	}
	return nil
}
