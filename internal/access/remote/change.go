package remote

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Change makes the changes, whose paths stay in [observed.State.Pending] until [Session.Commit].
// Apart from those that come first, none is made before all new files have arrived.
func (s *Session) Change(ctx context.Context, changes []member.Change) error {
	var requests [][]string
	for i, c := range changes {
		request, err := s.prepare(ctx, c)
		if err != nil {
			return err
		}
		if last := len(requests) - 1; last >= 0 && request[0] != "edit" && request[0] == requests[last][0] {
			requests[last] = append(requests[last], request[1:]...)
		} else {
			requests = append(requests, request)
		}
		// The member puts the reverts in order itself.
		if i < len(changes)-1 && (!c.First || changes[i+1].Action == member.Revert) {
			continue
		}
		for _, request := range requests {
			if err := s.do(ctx, request...); err != nil {
				return err
			}
		}
		requests = nil
	}
	return nil
}

// prepare stages what the change needs, and gives the request that makes it.
func (s *Session) prepare(ctx context.Context, c member.Change) ([]string, error) {
	switch c.Action {
	case member.Put:
		return []string{"swap", "+" + c.Path}, s.stage(ctx, c.Entry)
	case member.Copy:
		return []string{"swap", "+" + c.Path}, s.do(ctx, "stage_copy", c.Path, c.From)
	case member.Remove:
		return []string{"swap", "-" + c.Path}, nil
	case member.Revert:
		return []string{"revert", c.Path}, nil
	case member.Edit:
	}
	request := []string{"edit", c.Path, c.Mode, c.User + ":" + c.Group}
	if c.Read == nil {
		return request, nil
	}
	return append(request, strconv.Itoa(c.Offset), strconv.Itoa(c.Length)), s.stage(ctx, member.FileEntry(c.Path, 0o600, 0, c.Text()))
}

// stage puts the entry beside its path.
func (s *Session) stage(ctx context.Context, e member.Entry) (err error) {
	var content []byte
	if e.Read != nil {
		content, err = e.Read()
	}
	owner := e.User + ":" + e.Group
	switch {
	case err != nil:
	case e.Kind == member.File:
		_, err = s.send(ctx, bytes.NewReader(content), int64(len(content)),
			"receive_file", e.Path, e.Mode, owner, strconv.Itoa(len(content)), member.Hash(content))
	default:
		err = s.do(ctx, "stage_"+string(e.Kind), e.Path, e.Mode, owner, string(content))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", e.Path, err)
	}
	return nil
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
	return s.put(ctx, s.root+member.Hosts, 0o644, []byte(text), "write_hosts")
}
