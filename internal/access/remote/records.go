package remote

import (
	"context"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// WriteRecord replaces the record on the member's data disk.
func (s *Session) WriteRecord(ctx context.Context, record member.Record) error {
	return s.do(ctx, "write_record", record.Text())
}

// WriteOwnedFiles replaces the list of the files that etcdgen wrote.
func (s *Session) WriteOwnedFiles(ctx context.Context, paths []string) error {
	return s.do(ctx, "write_owned_files", strings.Join(paths, "\n")+"\n")
}
