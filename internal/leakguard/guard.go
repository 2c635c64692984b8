// Package leakguard recognizes a cluster's own secrets in files that are about to
// leave this machine, whether in the user's Butane or from the boot server.
//
// It goes by what a file is and not by its name, so a link or a copy is found too. Secrets that are
// the user's own pass. It guards against mistakes: a secret that is encoded on purpose is not found.
package leakguard

import (
	"bytes"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"sync"
)

// A Secret is something to keep in. Any of its fields but What may be empty.
type Secret struct {
	// What names it in a sentence, such as "the secrets file".
	What string
	// Path is a file or a directory, which need not exist.
	Path string
	// Files are more files that no copy may be made of.
	Files []string
	// Values must not appear in any file.
	Values []string
	// Keys is text with private keys, certificates or age recipients, and KeyFiles has more of it.
	// No file may hold the private key of any of them. The private keys in Path count too.
	Keys     string
	KeyFiles []string
}

// A Guard judges files. Each method returns the What of the secret that it found, or else "".
// It reads the secrets only when it has to, and may be used from several goroutines.
type Guard struct {
	secrets []Secret
	places  func() []place
	files   func() []knownFile
	keys    func() map[string]string
	// anyLeafKey is the What of every key that could be one that etcdgen issues.
	anyLeafKey string
	// passed has the IDs of the private keys that were let through.
	passed *sync.Map
}

type knownFile struct {
	path, what string
	info       fs.FileInfo
}

// New guards these secrets, and also whatever is plainly a secrets file, an output file or a snapshot of any cluster.
func New(secrets []Secret) *Guard {
	g := &Guard{secrets: secrets, passed: &sync.Map{}}
	g.places, g.files, g.keys = sync.OnceValue(g.findPlaces), sync.OnceValue(g.findFiles), sync.OnceValue(g.findKeys)
	return g
}

// WithAnyLeafKey also keeps in every key of the kind that etcdgen issues. It is for a
// machine without the originals, where the cluster's keys cannot be told from the user's own.
func (g *Guard) WithAnyLeafKey(what string) *Guard {
	wider := *g
	wider.anyLeafKey = what
	return &wider
}

// findFiles leaves out pipes, since reading one would take the secret from the command that needs it.
func (g *Guard) findFiles() (files []knownFile) {
	for _, s := range g.secrets {
		for _, path := range append([]string{s.Path}, s.Files...) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				files = append(files, knownFile{path, s.What, info})
			}
		}
	}
	return files
}

// File judges the regular file at path. One that cannot be read gives nothing away.
func (g *Guard) File(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	return g.OpenFile(file, path)
}

// OpenFile is [Guard.File] for a file that is open already. It does not move the file's offset.
func (g *Guard) OpenFile(file *os.File, path string) string {
	info, err := file.Stat()
	if err != nil {
		return "a file that cannot be examined"
	}
	if what := g.around(path); what != "" {
		return what
	}
	sum := sync.OnceValue(func() []byte { return digest(file, info.Size()) })
	for _, known := range g.files() {
		if os.SameFile(info, known.info) || info.Size() == known.info.Size() && known.hasDigest(sum()) {
			return known.what
		}
	}
	start := beginning(file, info.Size())
	if isSnapshot(start, file, info.Size()) {
		return aSnapshot
	}
	return g.Content(start)
}

func (k knownFile) hasDigest(sum []byte) bool {
	file, err := os.Open(k.path)
	if err != nil {
		return false
	}
	defer file.Close()
	return bytes.Equal(digest(file, k.info.Size()), sum)
}

func digest(file *os.File, size int64) []byte {
	hash := sha256.New()
	_, _ = io.Copy(hash, io.NewSectionReader(file, 0, size)) // what cannot be read cannot get out
	return hash.Sum(nil)
}
