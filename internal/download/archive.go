package download

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// maxArchiveEntries is far more than one image has.
const maxArchiveEntries = 10_000

// Import takes in the one image of an archive that `podman save` or `docker save` wrote, and that may
// be compressed with gzip. It returns the digest of a manifest for it, and the names that the archive gives it.
func (c Containers) Import(ctx context.Context, archive string) (digest Digest, names []string, err error) {
	unusable := func(cause string) error {
		return problem.InFile(archive, cause, "name an archive of one image, as `podman save -o FILE IMAGE` or `docker save` writes it")
	}
	file, err := os.Open(archive)
	if err != nil {
		return "", nil, unusable(problem.Cause(err))
	}
	defer file.Close()
	unlock, err := lock(ctx, c.Dir)
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	// Nothing of a file that turns out to be no image stays in the cache.
	staged := Containers{Dir: filepath.Join(c.Dir, ".import")}
	if err := os.MkdirAll(staged.Dir, 0o755); err != nil {
		return "", nil, cannotWrite(staged.Dir, err)
	}
	defer func() { _ = os.RemoveAll(staged.Dir) }()
	entries, err := staged.unpack(ctx, file)
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path != archive || ctx.Err() != nil {
		return "", nil, cannotWrite(c.Dir, err)
	} else if err != nil {
		return "", nil, unusable("cannot be read as a tar archive: " + problem.Cause(err))
	}

	var images []struct {
		Config           string
		RepoTags, Layers []string
	}
	if index, ok := entries["manifest.json"]; ok && index.Size <= maxSmall {
		text, _ := os.ReadFile(staged.Path(index.Digest)) // what cannot be read lists no image
		_ = json.Unmarshal(text, &images)
	}
	if len(images) != 1 {
		return "", nil, unusable(fmt.Sprintf("lists %d images in a manifest.json", len(images)))
	}
	var parts []descriptor
	for _, name := range slices.Concat([]string{images[0].Config}, images[0].Layers) {
		part, ok := entries[path.Clean(name)]
		if !ok || !part.Digest.IsValid() {
			return "", nil, unusable(fmt.Sprintf("lacks %q, which its manifest.json names", name))
		}
		if parts = append(parts, part); !c.has(part.Digest) {
			if err := os.Rename(staged.Path(part.Digest), c.Path(part.Digest)); err != nil {
				return "", nil, cannotWrite(c.Dir, err)
			}
		}
	}
	manifest := Manifest{SchemaVersion: 2, MediaType: OCIManifest, Config: parts[0], Layers: parts[1:]}
	manifest.Config.MediaType = ociConfig
	text, _ := json.Marshal(manifest) // strings and numbers cannot fail
	digest, err = c.keepManifest(archive, text, manifest)
	return digest, images[0].RepoTags, err
}

// unpack stores each file of an archive under its digest, so no name in the archive becomes a path.
func (c Containers) unpack(ctx context.Context, file io.Reader) (map[string]descriptor, error) {
	buffered := bufio.NewReader(file)
	content := io.Reader(buffered)
	if isGzip(buffered) {
		var err error
		if content, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	entries, links := map[string]descriptor{}, map[string]string{}
	archive := tar.NewReader(io.LimitReader(content, maxLarge))
	for range maxArchiveEntries {
		header, err := archive.Next()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, io.EOF):
			// Docker stores a layer that repeats as a link.
			for name, target := range links {
				entries[name] = entries[target]
			}
			return entries, nil
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeSymlink:
			links[path.Clean(header.Name)] = path.Join(path.Dir(header.Name), header.Linkname)
		case header.Typeflag == tar.TypeReg:
			if entries[path.Clean(header.Name)], err = c.add(bufio.NewReader(archive)); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("it has more than %d entries", maxArchiveEntries)
}

// add stores content, and describes it as a layer.
func (c Containers) add(content *bufio.Reader) (part descriptor, err error) {
	if part.MediaType = ociLayer; isGzip(content) {
		part.MediaType += "+gzip"
	}
	file, err := os.Create(filepath.Join(c.Dir, "partial"))
	if err != nil {
		return part, err
	}
	part.Digest, part.Size, err = hashCopy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return part, err
	}
	return part, os.Rename(file.Name(), c.Path(part.Digest))
}

func isGzip(content *bufio.Reader) bool {
	magic, _ := content.Peek(2) // what is shorter is not
	return string(magic) == "\x1f\x8b"
}
