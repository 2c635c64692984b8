package butane

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"

	base "github.com/coreos/butane/base/v0_5"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	vpath "github.com/coreos/vcontext/path"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// SizeHint is the remedy for Butane that is over [MaxSize].
const SizeHint = "serve large files over HTTP, and name them with `source:` and `verification.hash`"

// A configTree is an Ignition config with the configs that it merges, as far as they can be read here.
type configTree struct {
	config types.Config
	// children has one for each entry of its ignition.config.merge, and then one for a replacement.
	children []configTree
	// opaque is true if only the machine can tell its effect: it is at a URL, is of a
	// later spec, or replaces itself. config then has as much of it as spec 3.4.0 shares.
	opaque bool
}

// An unpacker looks into what a Butane file holds in packed form: compressed files, and
// the configs that it merges. It stops at [MaxSize], and keeps only those configs in memory.
// Butane passes all of that on unread, so this also refuses what would stop Ignition at the first boot.
type unpacker struct{ size int64 }

// unpack returns the merged configs, and the size of all content once it is unpacked. It remarks on the first that is refused.
func (l *localFiles) unpack() (merged []configTree, size int64) {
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
		tree, err := u.add(content, r.Compression, r.Verification.Hash, at.Path[1] == "config", 0)
		if l.remarks.AddOnError(at, err); at.Path[2] == "merge" {
			merged = append(merged, tree)
		}
	})
	return merged, u.size
}

// dataIn is nil for a source that the machine fetches.
func dataIn(source *string) io.Reader {
	url, err := dataurl.DecodeString(valueOf(source))
	if err != nil {
		return nil
	}
	return bytes.NewReader(url.Data)
}

var (
	errDamaged = problem.New("this has content that is said to be compressed, and is no whole gzip file",
		"delete `compression`, unless you have compressed the file yourself")
	errOtherHash = problem.New("this has content that does not match its verification.hash",
		"check the content, and give the hash of it uncompressed")
	errInvalidConfig = problem.New("this merges what is no valid Ignition config",
		"`ignition-validate` says why; list a Butane file under `butane` in the cluster file instead")
)

// add counts and checks content, which is nil if only the machine can read it.
func (u *unpacker) add(content io.Reader, compression, verification *string, isConfig bool, depth int) (configTree, error) {
	// Each entry of a config takes about this much memory once it is parsed, however short its text.
	const entrySize = 256
	unread := configTree{opaque: true}
	if content == nil {
		return unread, nil
	}
	content, err := decompressed(content, compression)
	if err != nil {
		return unread, errDamaged
	}
	function, sum, _ := strings.Cut(valueOf(verification), "-")
	digest := map[string]hash.Hash{"sha256": sha256.New(), "sha512": sha512.New()}[function]
	if digest != nil {
		content = io.TeeReader(content, digest)
	}
	var text chunks
	keep := io.Discard
	if isConfig {
		keep = &text
	}
	length, damaged := io.Copy(keep, io.LimitReader(content, MaxSize-u.size+1))
	u.size += length
	for _, part := range text {
		u.size += entrySize * int64(bytes.Count(part, []byte(",")))
	}
	switch {
	case u.size > MaxSize:
		return unread, problem.New(fmt.Sprintf("with this, the Butane file unpacks to more than the limit of %d MiB", MaxSize>>20), SizeHint)
	case depth > maxDepth:
		return unread, problem.New(fmt.Sprintf("this merges configs more than %d levels deep", maxDepth), "merge them side by side")
	case damaged != nil && valueOf(compression) != "":
		return unread, errDamaged
	case damaged != nil: // Butane reports a file that cannot be read
	case digest != nil && !strings.EqualFold(sum, hex.EncodeToString(digest.Sum(nil))):
		return unread, errOtherHash
	case isConfig:
		return u.addConfig(Parts(text).Bytes(), depth)
	}
	return unread, nil
}

func (u *unpacker) addConfig(text []byte, depth int) (configTree, error) {
	config, _, invalid := v3_4.ParseCompatibleVersion(text)
	if errors.Is(invalid, ignerrors.ErrUnknownVersion) {
		_ = json.Unmarshal(text, &config) // as much as the two specs share
	} else if invalid != nil {
		return configTree{}, errInvalidConfig
	}
	references := config.Ignition.Config
	tree := configTree{config: config, opaque: invalid != nil || depth == maxDepth || references.Replace.Source != nil}
	files := slices.Clone(config.Ignition.Security.TLS.CertificateAuthorities)
	for _, f := range config.Storage.Files {
		files = append(append(files, f.Contents), f.Append...)
	}
	for _, volume := range config.Storage.Luks {
		files = append(files, volume.KeyFile)
	}
	for i, r := range slices.Concat(files, references.Merge, []types.Resource{references.Replace}) {
		if r.Source == nil {
			continue
		}
		isConfig := i >= len(files)
		child, err := u.add(dataIn(r.Source), r.Compression, r.Verification.Hash, isConfig, depth+1)
		if err != nil {
			return tree, err
		}
		if isConfig {
			tree.children = append(tree.children, child)
		}
	}
	return tree, nil
}
