//go:build lab

package lab

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/osprograms"
)

// buildTestImages returns each system's directory of vmlinuz, initramfs and root.raw.
// It builds what the cache lacks, and needs the host's network only for that.
func buildTestImages() (map[spec.OS]string, error) {
	var debian, ignition, bash string
	var parts errgroup.Group
	parts.Go(func() (err error) {
		debian, err = cached("lab-debian", "testimage/bootstrap", "testimage/bootstrap")
		return err
	})
	parts.Go(func() (err error) {
		ignition, err = cached("ignition", "../../tools/ignition", "../../tools/ignition/build")
		return err
	})
	parts.Go(func() error {
		var log strings.Builder
		build := exec.Command("../../tools/build", "bash")
		build.Stderr = &log
		out, err := build.Output()
		if err != nil {
			return fmt.Errorf("tools/build bash: %w\n%s", err, &log)
		}
		bash = strings.TrimSpace(string(out))
		return nil
	})
	if err := parts.Wait(); err != nil {
		return nil, err
	}

	directories := map[spec.OS]string{}
	for _, system := range systems {
		programs := strings.Join(osprograms.Names(system), " ")
		directory, err := cached("lab-"+string(system), "testimage",
			"testimage/assemble", string(system), debian, ignition, bash, programs)
		if err != nil {
			return nil, err
		}
		directories[system] = directory
	}
	return directories, nil
}

// cached returns the directory that a command fills, given as its last argument.
// The command runs once for each state of its arguments and of the files at input.
func cached(name, input string, command ...string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	key, err := fingerprint(input, command)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name+"-"+key)

	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "building", dir)
	began := time.Now()
	if out, err := exec.Command(command[0], append(command[1:], partial)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command[0], err, out)
	}
	fmt.Fprintln(os.Stderr, "built", dir, "in", time.Since(began).Round(time.Second))
	return dir, os.Rename(partial, dir)
}

// cacheDir is the directory that tools/build uses too.
func cacheDir() (string, error) {
	dir := os.Getenv("ETCDGEN_CACHE")
	if dir == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(user, "etcdgen")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func fingerprint(input string, command []string) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", command)
	err := filepath.WalkDir(input, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprintf(sum, "%q %q", path, content)
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)[:6]), err
}

// buildEtcdgen compiles the working tree's command to where make puts it. It is also the
// members' agent, so it is static, and stripped: an emulated guest decrypts and hashes slowly.
func buildEtcdgen() (string, error) {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "../../bin/etcdgen", "../../cmd/etcdgen")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building etcdgen: %w\n%s", err, out)
	}
	return filepath.Abs("../../bin/etcdgen")
}
