package apply

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// An AgentProgram is a build of etcdgen that runs on a member.
type AgentProgram struct {
	Path, SHA256 string
}

// An agentSource is where builds of this release are looked for.
type agentSource struct {
	// executable is this program, and cache a directory of the user's.
	executable, cache, version string
}

func newAgentSource(version string) agentSource {
	// Without either, there are fewer places to look.
	executable, _ := os.Executable()
	cache, _ := os.UserCacheDir()
	if resolved, err := filepath.EvalSymlinks(executable); err == nil {
		executable = resolved
	}
	return agentSource{executable, cache, version}
}

// find prefers a static build, since one that is linked with this machine's libc may not run on a member.
func (s agentSource) find(arch string) (AgentProgram, error) {
	name, beside := "etcdgen-linux-"+arch, filepath.Dir(s.executable)
	built := filepath.Join(s.cache, "etcdgen", "agent-"+s.version, name)
	places := []string{
		s.executable, filepath.Join(beside, "agent", name), filepath.Join(beside, "..", "lib", "etcdgen", name), built,
	}
	for _, needs := range [][]string{{"CGO_ENABLED=0"}, nil} {
		for _, path := range places {
			if isBuiltWith(path, append(needs, "GOOS=linux", "GOARCH="+arch)) {
				return programAt(path)
			}
		}
	}
	build := []string{"env", "CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch, "go", "build",
		"-ldflags=-X main.version=" + s.version, "-o", built, "./cmd/etcdgen"}
	return AgentProgram{}, problem.New("there is no build of etcdgen for linux/"+arch+" to install as the agent",
		"install a release package, which has one, or run "+problem.Command(build)+" in the source of this release")
}

func isBuiltWith(path string, settings []string) bool {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return false
	}
	return !slices.ContainsFunc(settings, func(setting string) bool {
		return !strings.Contains(info.String(), "\nbuild\t"+setting+"\n")
	})
}

func programAt(path string) (AgentProgram, error) {
	file, err := os.Open(path)
	if err != nil {
		return AgentProgram{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return AgentProgram{path, fmt.Sprintf("%x", hash.Sum(nil))}, err
}
