package agentbuild

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// cacheTime is how long a build stays in the cache, where each edit of a checkout adds one.
const cacheTime = 30 * 24 * time.Hour

// A Finder looks for each architecture's program once, however many goroutines ask.
type Finder struct {
	release Release
	// self opens the running program, and home is the directory that it was installed in.
	self, home string
	// cache is empty if the user has no cache directory.
	cache string
	// found has a func() (Program, error) for each architecture.
	found sync.Map
}

// NewFinder finds builds of the running program, which has that version.
func NewFinder(version string) *Finder {
	f := &Finder{release: Release{version, etcdgen.Source}}
	if executable, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(executable); err == nil {
			executable = resolved
		}
		f.home = filepath.Dir(executable)
	}
	if runtime.GOOS == "linux" {
		f.self = "/proc/self/exe" // the executable's path may lead to an upgrade by now
	}
	if cache, err := os.UserCacheDir(); err == nil {
		f.cache = filepath.Join(cache, "etcdgen", "agents")
	}
	return f
}

// Find returns the program for linux/arch. If it has to build one, it says so first.
func (f *Finder) Find(ctx context.Context, arch string, logf func(format string, args ...any)) (Program, error) {
	find, _ := f.found.LoadOrStore(arch, sync.OnceValues(func() (Program, error) { return f.find(ctx, arch, logf) }))
	return find.(func() (Program, error))()
}

func (f *Finder) find(ctx context.Context, arch string, logf func(string, ...any)) (Program, error) {
	if program, err := programAt(f.self, static(arch, "")); err == nil {
		return program, nil
	}
	if arch != "amd64" && arch != "arm64" {
		return Program{}, problem.New("there is no agent for linux/"+arch,
			"run a build of etcdgen for that architecture, made with CGO_ENABLED=0")
	}
	stamp, err := f.release.stamp()
	if err != nil {
		return Program{}, err
	}
	for _, place := range [][2]string{{f.home, "agent"}, {f.home, "../lib/etcdgen"}, {f.cache, stamp}} {
		if place[0] == "" {
			continue
		}
		if program, err := programAt(filepath.Join(place[0], place[1], FileName(arch)), static(arch, stamp)); err == nil {
			return program, nil
		}
	}
	logf("building the agent for linux/%s with go; that takes a few minutes, once", arch)
	program, err := f.build(ctx, arch, stamp)
	if err == nil || ctx.Err() != nil {
		return program, err
	}
	// It is of the right source, and runs if the member's libc is as new as this machine's.
	if program, selfErr := programAt(f.self, linux(arch)); selfErr == nil {
		logf("cannot build a static agent, so the members get this program, which needs their libc: %v", err)
		return program, nil
	}
	return Program{}, problem.New(
		"there is no build of this etcdgen for linux/"+arch+" to install as the agent, and none can be made: "+err.Error(),
		"install a release package, or keep a release archive's agent/ beside etcdgen; "+
			"or put go in your PATH, with a way to download its modules")
}

func (f *Finder) build(ctx context.Context, arch, stamp string) (Program, error) {
	if f.cache == "" {
		return Program{}, errors.New("there is no cache directory, since HOME is not set")
	}
	f.pruneCache(stamp)
	path := filepath.Join(f.cache, stamp, FileName(arch))
	if err := f.release.Build(ctx, arch, path); err != nil {
		return Program{}, err
	}
	return programAt(path, static(arch, stamp))
}

// pruneCache ignores errors, which cost only space.
func (f *Finder) pruneCache(keep string) {
	entries, _ := os.ReadDir(f.cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != keep && time.Since(info.ModTime()) > cacheTime {
			_ = os.RemoveAll(filepath.Join(f.cache, entry.Name()))
		}
	}
}
