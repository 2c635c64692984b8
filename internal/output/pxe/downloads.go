package pxe

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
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

	mu       sync.Mutex
	verified map[string]bool
}

func newDownloads(client download.Client, dir string) *downloads {
	return &downloads{client: client, dir: dir, wanted: make(chan *spec.Cluster), verified: map[string]bool{}}
}

// missing are the paths of c's assets that have not been verified.
func (d *downloads) missing(c *spec.Cluster) (paths []string) {
	for _, name := range render.Assets(c) {
		// Each file comes with its signature.
		if !strings.HasSuffix(name, download.SignatureSuffix) {
			paths = append(paths, filepath.Join(d.dir, name))
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(paths, func(path string) bool { return d.verified[path] })
}

func (d *downloads) fetch(ctx context.Context, c *spec.Cluster) error {
	client, paths := d.client, d.missing(c)
	client.OS = c.OS
	if err := client.Fetch(ctx, download.Release{Version: c.PXE.Version, Arch: c.PXE.Arch}, paths...); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range paths {
		d.verified[path] = true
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
