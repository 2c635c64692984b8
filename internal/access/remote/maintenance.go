package remote

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// WritePause puts a pause on the data disk.
func (s *Session) WritePause(ctx context.Context, pause observed.StoredPause) error {
	return s.do(ctx, "write_pause", pause.Text())
}

// RemovePause undoes [Session.WritePause].
func (s *Session) RemovePause(ctx context.Context) error { return s.do(ctx, "write_pause", "") }

// ReadActions gives what the member's agent has recorded.
func (s *Session) ReadActions(ctx context.Context) (member.ActionLog, error) {
	text, err := s.call(ctx, "read_actions")
	if err != nil {
		return member.ActionLog{}, err
	}
	return member.ParseActionLog(text)
}

// DeleteOldData is for a healthy cluster. It lists the directories that it has deleted, also if others have failed.
func (s *Session) DeleteOldData(ctx context.Context) ([]string, error) {
	output, err := s.call(ctx, "delete_old_data")
	if err != nil {
		return nil, err
	}
	return member.ParseDeletions(output)
}

// RemoveOldImages lists the images that it has removed.
func (s *Session) RemoveOldImages(ctx context.Context) ([]string, error) {
	output, err := s.call(ctx, "remove_old_images")
	if err != nil {
		return nil, err
	}
	return strings.Fields(output), nil
}

func parseLeftovers(output string) (leftovers []member.Leftover) {
	for line := range strings.Lines(output) {
		var l member.Leftover
		var kiB, noticed int64
		// A directory that has gone meanwhile has no size.
		if _, err := fmt.Sscan(line, &l.Kind, &kiB, &noticed, &l.Keep, &l.Name); err != nil {
			continue
		}
		if l.Bytes = kiB << 10; noticed > 0 && !l.Keep {
			l.Expires = time.Unix(noticed, 0).UTC().AddDate(0, 0, member.DaysToKeep)
		}
		leftovers = append(leftovers, l)
	}
	return leftovers
}
