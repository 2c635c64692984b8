package remote

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
)

// A Digest tells whether a file is as it should be, without its content.
type Digest struct {
	SHA256 string
	Mode   fs.FileMode
}

// DigestOf is the digest that a member with this file would give.
func DigestOf(file butane.File) Digest {
	return Digest{Hash([]byte(file.Content)), file.Mode}
}

// Digests maps those of the paths that exist to their digests.
func (s *Session) Digests(ctx context.Context, paths []string) (map[string]Digest, error) {
	output, err := s.call(ctx, append([]string{"digests"}, paths...)...)
	digests := map[string]Digest{}
	for line := range strings.Lines(output) {
		value, path, _ := strings.Cut(line, " ")
		path = strings.TrimSpace(path)
		digest := digests[path]
		if len(value) == 2*sha256.Size {
			digest.SHA256 = value
		} else if mode, err := strconv.ParseUint(value, 8, 32); err == nil {
			digest.Mode = fs.FileMode(mode)
		}
		digests[path] = digest
	}
	return digests, err
}

// KeepOwner is the owner of a file that is to belong to whom it does.
const KeepOwner = -1

// Install writes and removes files. They stay in [observed.State.Pending] until
// [Session.Commit]. None is in place before all have arrived, and what is staged goes along.
func (s *Session) Install(ctx context.Context, write []butane.File, remove []string, staged ...Staged) error {
	swap := []string{"swap"}
	for _, entry := range staged {
		swap = append(swap, string(entry))
	}
	for _, file := range write {
		owner := ""
		if file.Owner != KeepOwner {
			owner = strconv.Itoa(file.Owner)
		}
		if err := s.do(ctx, "stage", file.Path, fmt.Sprintf("%o", file.Mode), owner, file.Content); err != nil {
			return fmt.Errorf("cannot write %s: %w", file.Path, err)
		}
		swap = append(swap, "+"+file.Path)
	}
	for _, path := range remove {
		swap = append(swap, "-"+path)
	}
	if len(swap) == 1 {
		return nil
	}
	return s.do(ctx, swap...)
}

// Activate does all that the pending files require, but for restarting etcd and switching the network.
func (s *Session) Activate(ctx context.Context, changed member.ChangedFiles) error {
	return s.do(ctx, append([]string{"activate"}, activateArguments(changed)...)...)
}

func activateArguments(changed member.ChangedFiles) []string {
	arguments := []string{string(changed.Address())}
	if slices.ContainsFunc(changed, func(file member.ChangedFile) bool { return file.Reload.NeedsDaemonReload() }) {
		arguments = append(arguments, "systemd:")
	}
	for _, file := range changed {
		if file.Reload != "" && file.Reload != member.ReloadSystemd {
			arguments = append(arguments, string(file.Reload)+":"+file.Path)
		}
	}
	return arguments
}

// RollBack restores the pending files to what they were. They stay pending.
func (s *Session) RollBack(ctx context.Context) error { return s.do(ctx, "roll_back") }

// Commit forgets what the pending files were.
func (s *Session) Commit(ctx context.Context) error { return s.do(ctx, "commit") }

// WriteHosts replaces the text of /etc/hosts.
func (s *Session) WriteHosts(ctx context.Context, text string) error {
	return s.do(ctx, "write_hosts", text)
}

// HasLine reports whether a file exists and has exactly that line.
func (s *Session) HasLine(ctx context.Context, path, line string) (bool, error) {
	output, err := s.call(ctx, "count_lines", path, line)
	count, _ := strconv.Atoi(output) // there is no output if there is no file
	return count > 0, err
}

// DataSeries is the series of etcd that the member's data is in, with patch 0; zero
// if it has no database. No older series can start on that data.
func (s *Session) DataSeries(ctx context.Context) (etcdconfig.Version, error) {
	output, err := s.call(ctx, "cluster_versions")
	var newest etcdconfig.Version
	for line := range strings.FieldsSeq(output) {
		if series, ok := etcdconfig.ParseVersion(strings.TrimPrefix(line, "clusterVersion")); ok && series.Minor > newest.Minor {
			newest = series
		}
	}
	return newest, err
}

// sendFile makes a request that takes a size and a hash, and is followed by the file.
func (s *Session) sendFile(ctx context.Context, request, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return err
	}
	_, err = s.send(ctx, &exactly{io.NewSectionReader(file, 0, size), size},
		request, strconv.FormatInt(size, 10), fmt.Sprintf("%x", hash.Sum(nil)))
	return err
}
