package pxe

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (s *Server) serveAsset(r *reply, request *http.Request, name string) {
	file, info, err := openAsset(s.config.Assets, name)
	if errors.Is(err, fs.ErrPermission) {
		r.refuse(http.StatusForbidden, "the asset cannot be read")
		return
	}
	if err != nil {
		r.refuse(http.StatusNotFound, "no such asset")
		return
	}
	defer file.Close()
	// At each request, since files and the cluster file change while the server runs.
	site := s.current()
	if what := s.secretIn(site, file, name); what != "" {
		r.refuse(http.StatusNotFound, "no such asset")
		r.note = "refused: it would give away " + what
		return
	}
	if s.downloads != nil && s.downloads.withholds(name, info) {
		r.refuse(http.StatusServiceUnavailable, "the asset has yet to be verified")
		return
	}
	// The kernel says nothing, since iPXE loads it before it tries the disks.
	if name == render.Initrd(site.cluster) {
		s.progress.reachInitrd(site, clientOf(request))
	}
	r.note = "asset"
	r.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(r, request, "", info.ModTime(), file)
}

// secretIn names the secret that an asset would give away, if any.
func (s *Server) secretIn(site *site, file *os.File, name string) string {
	s.searching.Lock()
	defer s.searching.Unlock()
	// No output directory has the keys of earlier renewals, which still work.
	guard := site.store.Loader().Guard(site.store.Cluster).WithAnyLeafKey("an ECDSA P-256 key that may be a member's or a client's")
	return guard.OpenFile(file, filepath.Join(s.config.Assets, name))
}

// openAsset opens a regular file that is not hidden. Neither a name nor a link
// can lead out of dir.
func openAsset(dir, name string) (*os.File, fs.FileInfo, error) {
	if dir == "" || !fs.ValidPath(name) || strings.Contains("/"+name, "/.") || strings.Contains(name, `\`) {
		return nil, nil, fs.ErrNotExist
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// Before opening: that would wait for ever on a named pipe.
	info, err := root.Stat(name)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("not a regular file")
	}
	file, err := root.Open(name)
	return file, info, err
}

// checkAssets refuses a directory that would give keys away, and lists what it lacks.
func checkAssets(dir string, store secrets.Store) (problem.List, error) {
	if dir == "" {
		return problem.List{{Msg: "without --assets there is no kernel to boot",
			Hint: "name the directory with the operating system's files, or add --download"}}, nil
	}
	directory, err := os.Stat(dir)
	if err == nil && !directory.IsDir() {
		err = errors.New("not a directory")
	}
	if err != nil {
		return nil, problem.InFile(dir, problem.Cause(err),
			"give --assets the directory with the operating system's files")
	}
	c := store.Cluster
	clusterFile := leakguard.New([]leakguard.Secret{{What: "the cluster file", Path: c.File}})
	if what := cmp.Or(store.Loader().Guard(c).Directory(dir), clusterFile.Directory(dir)); what != "" {
		return nil, problem.InFile(dir, "the assets directory holds "+what+", which anyone could then download",
			"keep the operating system's files in a directory of their own")
	}
	return missingAssets(dir, c), nil
}

func missingAssets(dir string, c *spec.Cluster) (missing problem.List) {
	for _, name := range render.Assets(c) {
		file, _, err := openAsset(dir, name)
		if err != nil {
			missing.Add(problem.Problem{Pos: problem.Pos{File: filepath.Join(dir, name)},
				Msg: problem.Cause(err), Hint: "the members need this file to boot; --download fetches it"})
			continue
		}
		_ = file.Close()
	}
	return missing
}
