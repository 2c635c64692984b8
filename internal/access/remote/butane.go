package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// An EntryKind is what a path holds. The values are the scripts' words.
type EntryKind string

// The kinds. A device or a socket counts as absent.
const (
	Absent    EntryKind = ""
	File      EntryKind = "file"
	Link      EntryKind = "link"
	Directory EntryKind = "directory"
)

// An Entry is what a member has at a path, without its content. Links are not followed.
type Entry struct {
	Kind EntryKind
	// SHA256 is that of a file's content or of a link's target.
	SHA256      string
	Mode        fs.FileMode
	User, Group Account
}

// An Account is a user or a group.
type Account struct{ ID, Name string }

// Is takes a number or a name.
func (a Account) Is(account string) bool { return account == a.ID || account == a.Name }

// Hash is the [Entry.SHA256] of that content.
func Hash(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Entries maps those of the paths that exist to what they hold.
func (s *Session) Entries(ctx context.Context, paths []string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	if len(paths) == 0 {
		return entries, nil
	}
	output, err := s.call(ctx, append([]string{"describe_entries"}, paths...)...)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(output, "\n")
	if len(lines) != len(paths) {
		return nil, fmt.Errorf("asked for %d files, and got %d", len(paths), len(lines))
	}
	for i, line := range lines {
		if line == "absent" {
			continue
		}
		var e Entry
		_, err := fmt.Sscanf(line, "%s %s %o %s %s %s %s",
			&e.Kind, &e.SHA256, &e.Mode, &e.User.ID, &e.Group.ID, &e.User.Name, &e.Group.Name)
		if err != nil {
			return nil, fmt.Errorf("cannot examine %s: %w", paths[i], err)
		}
		e.Mode = e.Mode.Perm()
		entries[paths[i]] = e
	}
	return entries, nil
}

// ReadFile gives nothing for a file that does not exist.
func (s *Session) ReadFile(ctx context.Context, path string) ([]byte, error) {
	output, err := s.call(ctx, "read_file", path)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(output)
}

// WriteButaneRecord replaces the record at once, with no rollback.
func (s *Session) WriteButaneRecord(ctx context.Context, text string) error {
	return s.do(ctx, "write_butane_record", text)
}

// An Upload is an entry to put at a path.
type Upload struct {
	Path string
	Kind EntryKind
	Mode fs.FileMode
	// User and Group are names or numbers.
	User, Group string
	// Content is a file's, or a link's target.
	Content []byte
}

// Staged is a change that waits for [Session.Install].
type Staged string

// Stage puts the entry beside its path.
func (s *Session) Stage(ctx context.Context, u Upload) (Staged, error) {
	mode, owner := fmt.Sprintf("%o", u.Mode), u.User+":"+u.Group
	var err error
	switch u.Kind {
	case Link:
		err = s.do(ctx, "stage_link", u.Path, owner, string(u.Content))
	case Directory:
		err = s.do(ctx, "stage_directory", u.Path, mode, owner)
	default:
		_, err = s.send(ctx, bytes.NewReader(u.Content),
			"receive_file", u.Path, mode, owner, strconv.Itoa(len(u.Content)), Hash(u.Content))
	}
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", u.Path, err)
	}
	return Staged("+" + u.Path), nil
}

// StageRemoval brings back the file of a stock system, if it has one at that path.
func (s *Session) StageRemoval(ctx context.Context, path string) (Staged, error) {
	output, err := s.call(ctx, "stage_system_file", path)
	if output == "staged" {
		return Staged("+" + path), err
	}
	return Staged("-" + path), err
}

// An Enablement says whether a unit is to start at boot. The values are the scripts' words.
type Enablement string

// The choices.
const (
	AsItIs   Enablement = ""
	Enabled  Enablement = "yes"
	Disabled Enablement = "no"
)

// A UnitChange is what becomes of one of the user's units.
type UnitChange struct {
	Name       string
	Enablement Enablement
	// Untouched is true if it must be neither started nor stopped.
	Untouched bool
}

// RememberUnits notes how the units are, for a rollback. It comes before their files change.
func (s *Session) RememberUnits(ctx context.Context, units []UnitChange) error {
	for _, unit := range units {
		request := []string{"remember_unit", unit.Name}
		if unit.Untouched {
			request = append(request, "untouched")
		}
		if err := s.do(ctx, request...); err != nil {
			return err
		}
	}
	return nil
}

// ChangeUnit enables or disables a remembered unit, and starts, restarts or stops it to match.
func (s *Session) ChangeUnit(ctx context.Context, unit UnitChange, timeout time.Duration) (started bool, err error) {
	output, err := s.call(ctx, "change_unit", fmt.Sprint(timeout.Seconds()), unit.Name, string(unit.Enablement))
	return strings.HasSuffix(output, "started"), err
}

// CheckUnits fails if one of the units has failed since it was started.
func (s *Session) CheckUnits(ctx context.Context, units []string) error {
	return s.do(ctx, append([]string{"check_units"}, units...)...)
}
