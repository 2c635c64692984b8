package pxe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// downloadPause is how long a download that failed is not tried again.
const downloadPause = time.Minute

// downloads keeps a cluster from being served before its assets are verified, also after an edit that needs others.
type downloads struct {
	client download.Client
	dir    string
	wanted chan *spec.Cluster

	mu sync.Mutex
	// files has each asset that was ever needed: as it was when it was verified, or else nil.
	files map[string]fs.FileInfo
}

func newDownloads(client download.Client, dir string) *downloads {
	return &downloads{client: client, dir: dir, wanted: make(chan *spec.Cluster), files: map[string]fs.FileInfo{}}
}

func (d *downloads) stat(name string) (fs.FileInfo, error) {
	file, info, err := openAsset(d.dir, name)
	if err != nil {
		return nil, err
	}
	return info, file.Close()
}

func isUnchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// withholds reports whether an asset is a release's file that has not been verified as it is now.
func (d *downloads) withholds(name string, info fs.FileInfo) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	verified, isNeeded := d.files[name]
	return isNeeded && !isUnchanged(verified, info)
}

// missing are c's assets that have not been verified, or have changed since.
func (d *downloads) missing(c *spec.Cluster) (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range render.Assets(c) {
		// Each file comes with its signature.
		if strings.HasSuffix(name, download.SignatureSuffix) {
			continue
		}
		if info, err := d.stat(name); err != nil || !isUnchanged(d.files[name], info) {
			d.files[name], names = nil, append(names, name)
		}
	}
	return names
}

func (d *downloads) fetch(ctx context.Context, c *spec.Cluster) error {
	client := d.client
	client.OS = c.OS
	for _, name := range d.missing(c) {
		path := filepath.Join(d.dir, name)
		if err := client.Fetch(ctx, download.Release{Version: c.PXE.Version, Arch: c.PXE.Arch}, path); err != nil {
			return err
		}
		info, err := d.stat(name)
		if err != nil {
			return problem.InFile(path, "cannot be served: "+problem.Cause(err),
				"keep the files themselves in --assets, since serve follows only relative links that stay inside it")
		}
		d.mu.Lock()
		d.files[name] = info
		d.mu.Unlock()
	}
	return nil
}

// request fails until c's assets are there, and has them fetched unless another download is under way.
func (d *downloads) request(c *spec.Cluster) error {
	if len(d.missing(c)) == 0 {
		return nil
	}
	select {
	case d.wanted <- c:
	default:
	}
	return errors.New("the files of release " + c.PXE.Version + " have yet to be downloaded")
}

// run fetches what is requested, until ctx ends.
func (d *downloads) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-d.wanted:
			if err := d.fetch(ctx, c); err != nil && ctx.Err() == nil {
				d.client.Logf("error: %s", problem.OneLine(err))
				select {
				case <-ctx.Done():
				case <-time.After(downloadPause):
				}
			}
		}
	}
}
