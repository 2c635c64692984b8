package pxe

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func (s *Server) serveAsset(r *reply, request *http.Request, name string) {
	file, info, err := openAsset(s.assets, name)
	if errors.Is(err, fs.ErrPermission) {
		r.refuse(http.StatusForbidden, "the asset cannot be read")
		return
	}
	if err != nil {
		r.refuse(http.StatusNotFound, "no such asset")
		return
	}
	defer file.Close()
	r.note = "asset"
	r.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(r, request, "", info.ModTime(), file)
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
func checkAssets(dir string, store secrets.Store) (missing problem.List, err error) {
	if dir == "" {
		return problem.List{{Msg: "without --assets there is no kernel to boot",
			Hint: "name the directory with the operating system's files"}}, nil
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
	adminKey := c.Path(filepath.Join("out", c.Name, "clients", "admin", "client.key"))
	for _, private := range []struct{ path, what string }{
		{store.Path(), "the secrets file"}, {store.Identity, "the identity"}, {adminKey, "the clients' keys"},
		{c.File, "the cluster file"},
	} {
		if holds(directory, private.path) {
			return nil, problem.InFile(dir, "the assets directory holds "+private.what+
				", which anyone could then download", "keep the operating system's files in a directory of their own")
		}
	}
	for _, name := range render.Assets(c) {
		file, _, err := openAsset(dir, name)
		if err != nil {
			missing.Add(problem.Problem{Pos: problem.Pos{File: filepath.Join(dir, name)},
				Msg: problem.Cause(err), Hint: "the members need this file to boot"})
			continue
		}
		_ = file.Close()
	}
	return missing, nil
}

// holds reports whether the file at path is somewhere in directory.
func holds(directory fs.FileInfo, path string) bool {
	if path == "" {
		return false
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && os.SameFile(info, directory) {
			return true
		}
	}
	return false
}
