package leakguard

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A place is where a secret is, or is going to be.
type place struct {
	what string
	// info is nil if nothing is there yet.
	info fs.FileInfo
	// above are the existing directories that it is in.
	above []fs.FileInfo
}

func (g *Guard) findPlaces() (places []place) {
	for _, s := range g.secrets {
		if s.Path == "" {
			continue
		}
		p := place{what: s.What}
		p.info, _ = os.Stat(s.Path) // it need not exist
		for _, dir := range ancestors(Resolve(s.Path)) {
			if info, err := os.Stat(dir); err == nil {
				p.above = append(p.above, info)
			}
		}
		places = append(places, p)
	}
	return places
}

// Directory judges a directory by where it is. A secret that is yet to be written there
// counts, so that the first render does not accept what the second must refuse.
func (g *Guard) Directory(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	isIt := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	for _, p := range g.places() {
		if isIt(p.info) || slices.ContainsFunc(p.above, isIt) {
			return p.what
		}
	}
	return g.around(path)
}

// around finds the secret directory that path is in.
func (g *Guard) around(path string) string {
	path = Resolve(path)
	for _, dir := range ancestors(path) {
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		for _, p := range g.places() {
			if os.SameFile(info, p.info) {
				return p.what
			}
		}
		if isOutput(dir, path) {
			return "part of etcdgen's output"
		}
	}
	return ""
}

// OutputManifest lists what render wrote into a directory, wherever --out has put that.
const OutputManifest = ".etcdgen.json"

// isOutput goes by the manifest, since an output directory may hold the user's files too.
func isOutput(dir, path string) bool {
	var manifest struct{ Files []string }
	if json.Unmarshal(readRegular(filepath.Join(dir, OutputManifest)), &manifest) != nil {
		return false
	}
	below, err := filepath.Rel(dir, path)
	return err == nil && slices.Contains(manifest.Files, filepath.ToSlash(below))
}

// CleanPath is [filepath.Clean], but still names the file that the system would open: link/.. is the parent of the link's target.
func CleanPath(path string) (string, error) {
	i := strings.LastIndex(filepath.ToSlash(path)+"/", "/../")
	if i < 0 {
		return filepath.Clean(path), nil
	}
	end := i + len("/..")
	parent, err := filepath.EvalSymlinks(path[:end])
	return filepath.Join(parent, path[end:]), err
}

// Resolve makes a path absolute, and follows the links in as much of it as exists.
func Resolve(path string) string {
	if clean, err := CleanPath(path); err == nil {
		path = clean
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolve(dir), filepath.Base(path))
	}
	return path
}

func ancestors(path string) (dirs []string) {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		dirs = append(dirs, path)
	}
	return dirs
}
