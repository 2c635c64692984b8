package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
)

// Find says what the member has at some paths, with the text of those to read. For a pending path it gives
// what was there at the last commit, and apart what is there now.
func (s *Session) Find(ctx context.Context, pending, paths, read []string) (found, now map[string]member.Found, err error) {
	content, attributes := map[string]string{}, map[string]string{}
	var saved []string
	if len(pending) > 0 {
		if saved, err = s.lines(ctx, 2*len(pending), "committed", pending); err != nil {
			return nil, nil, err
		}
	}
	for i, path := range pending {
		content[path], attributes[path] = saved[2*i], saved[2*i+1]
	}
	if found, err = s.describe(ctx, slices.Concat(paths, pending, saved)); err != nil {
		return nil, nil, err
	}
	now = map[string]member.Found{}
	for _, path := range pending {
		was, earlier := found[content[path]], found[attributes[path]]
		was.Real, was.Attributes, was.UserName, was.GroupName = found[path].Real, earlier.Attributes, earlier.UserName, earlier.GroupName
		now[path], found[path] = found[path], was
	}
	sources := make([]string, len(read))
	for i, path := range read {
		sources[i] = cmp.Or(content[path], path)
	}
	texts, err := s.readFiles(ctx, sources...)
	for i, text := range texts {
		entry := found[read[i]]
		entry.Text = string(text)
		found[read[i]] = entry
	}
	return found, now, err
}

// lines makes a request whose reply has that many.
func (s *Session) lines(ctx context.Context, count int, request string, arguments []string) ([]string, error) {
	output, err := s.call(ctx, append([]string{request}, arguments...)...)
	lines := strings.Split(output, "\n")
	if err == nil && len(lines) != count {
		err = fmt.Errorf("%s gave %d lines for %d", request, len(lines), count)
	}
	return lines, err
}

// kinds go by the type in a file's raw mode.
var kinds = map[uint32]member.EntryKind{0o100000: member.File, 0o120000: member.Link, 0o040000: member.Directory}

func (s *Session) describe(ctx context.Context, paths []string) (map[string]member.Found, error) {
	found := map[string]member.Found{}
	if len(paths) == 0 {
		return found, nil
	}
	output, err := s.call(ctx, append([]string{"describe"}, paths...)...)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(strings.NewReader(output))
	lines.Buffer(nil, len(output)+1)
	next := func() string { lines.Scan(); return lines.Text() }
	entries := make([]member.Found, len(paths))
	for i, name := range paths {
		entries[i].Real = path.Join(next(), path.Base(name))
	}
	for number := range strings.FieldsSeq(next()) {
		var e member.Found
		var i, mode uint32
		_, err := fmt.Sscanf(number+" "+next(), "%d %x %d %s %s %s %s", &i, &mode, &e.Size, &e.User, &e.Group, &e.UserName, &e.GroupName)
		if err != nil || int(i) >= len(paths) {
			return nil, errors.New("the member's description of its files cannot be read")
		}
		e.Kind, e.Mode, e.Real = kinds[mode&0o170000], strconv.FormatUint(uint64(mode&0o7777), 8), entries[i].Real
		entries[i] = e
	}
	for _, kind := range []member.EntryKind{member.File, member.Link} {
		for i := range entries {
			if entries[i].Kind == kind {
				// sha256sum marks a line in which it has escaped the name.
				entries[i].SHA256, _, _ = strings.Cut(strings.TrimPrefix(next(), `\`), " ")
			}
			found[paths[i]] = entries[i]
		}
	}
	return found, nil
}

func (s *Session) readFiles(ctx context.Context, paths ...string) ([][]byte, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	lines, err := s.lines(ctx, len(paths), "read_files", paths)
	texts := make([][]byte, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		texts[i], err = base64.StdEncoding.DecodeString(strings.TrimSuffix(lines[i], "."))
	}
	return texts, err
}

// ReadFile gives nothing for a file that does not exist.
func (s *Session) ReadFile(ctx context.Context, path string) ([]byte, error) {
	texts, err := s.readFiles(ctx, path)
	return texts[0], err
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
	_, err = s.send(ctx, io.NewSectionReader(file, 0, size), size,
		request, strconv.FormatInt(size, 10), fmt.Sprintf("%x", hash.Sum(nil)))
	return err
}
