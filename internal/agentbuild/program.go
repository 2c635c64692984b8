package agentbuild

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Program is a build of etcdgen that runs on a member.
type Program struct {
	Path, SHA256 string

	info fs.FileInfo
}

// CheckUnchanged fails if the file is no longer the one that was found, as after an upgrade during a long run.
func (p Program) CheckUnchanged() error {
	if p.info == nil {
		return nil
	}
	now, err := os.Stat(p.Path)
	if err != nil || !os.SameFile(now, p.info) || now.Size() != p.info.Size() || !now.ModTime().Equal(p.info.ModTime()) {
		return problem.InFile(p.Path, "the agent's program has changed since this run began", "run the command again")
	}
	return nil
}

func linux(arch string) []debug.BuildSetting {
	return []debug.BuildSetting{{Key: "GOOS", Value: "linux"}, {Key: "GOARCH", Value: arch}}
}

// static describes a build that needs no library on the member. An empty stamp allows any source.
func static(arch, stamp string) []debug.BuildSetting {
	settings := append(linux(arch), debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
	if stamp != "" {
		settings = append(settings, debug.BuildSetting{Key: "-tags", Value: stamp})
	}
	return settings
}

// programAt fails unless the file was built with these settings.
func programAt(path string, settings []debug.BuildSetting) (Program, error) {
	file, err := os.Open(path)
	if err != nil {
		return Program{}, err
	}
	defer file.Close()
	build, err := buildinfo.Read(file)
	if err != nil {
		return Program{}, err
	}
	for _, setting := range settings {
		if !slices.Contains(build.Settings, setting) {
			return Program{}, fmt.Errorf("%s was not built with %s=%s", path, setting.Key, setting.Value)
		}
	}
	info, err := file.Stat()
	if err != nil {
		return Program{}, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Program{path, fmt.Sprintf("%x", hash.Sum(nil)), info}, err
}
