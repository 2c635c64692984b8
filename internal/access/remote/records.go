package remote

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// WriteRecord replaces the record on the member's data disk.
func (s *Session) WriteRecord(ctx context.Context, record member.Record) error {
	return s.do(ctx, "write_record", record.Text())
}

func parseRevocations(part map[string]string) (r observed.Revocations) {
	if block, _ := pem.Decode([]byte(part["revokedpem"])); block != nil {
		r.Earlier, _ = credentials.ParseList(block.Bytes) // the secrets and the other members have them too
	}
	if r.Exists = part["revoked"] != ""; r.Exists {
		der, err := base64.StdEncoding.DecodeString(part["revoked"])
		if err == nil {
			r.Listed, err = credentials.ParseList(der)
		}
		r.Damaged = err != nil
	}
	return r
}

func parseGenerations(part map[string]string) (held history.Held) {
	for name := range strings.FieldsSeq(part["generations"]) {
		if id, ok := history.ParseFileName(name); ok {
			held.IDs = append(held.IDs, id)
		}
	}
	if len(held.IDs) == 0 {
		return held
	}
	newest := held.IDs[len(held.IDs)-1]
	// The name is enough to protect a generation whose file is damaged.
	if held.Newest, _ = history.Parse([]byte(part["newest"])); held.Newest.ID != newest {
		held.Newest = history.Generation{ID: newest}
	} else if held.Newest.Series == 0 {
		// Format 5 has only the version in the settings, if the file named one.
		held.Newest.Series, _ = strconv.Atoi(strings.TrimSpace(part["namedseries"]))
	}
	return held
}

// put stages a file and has a request move it into place.
func (s *Session) put(ctx context.Context, path string, mode fs.FileMode, content []byte, request ...string) error {
	if err := s.stage(ctx, member.FileEntry(path, mode, 0, string(content))); err != nil {
		return err
	}
	return s.do(ctx, request...)
}

// InstallRevocationList replaces the list at once, with no rollback. New connections are checked against it.
func (s *Session) InstallRevocationList(ctx context.Context, der []byte) error {
	return s.put(ctx, member.RevocationList, 0o644, der, "install_revocation_list")
}

// WriteCredentials replaces the member's record of them.
func (s *Session) WriteCredentials(ctx context.Context, text []byte) error {
	return s.put(ctx, member.CredentialsFile, 0o644, text, "move_staged", member.CredentialsFile)
}

func generationPath(id history.ID) string { return member.GenerationDir + "/" + id.FileName() }

// ReadGeneration gives one that the member has, with its settings.
func (s *Session) ReadGeneration(ctx context.Context, id history.ID) (history.Generation, error) {
	text, err := s.ReadFile(ctx, generationPath(id))
	if err != nil {
		return history.Generation{}, err
	}
	g, err := history.Parse(text)
	if err != nil || g.ID != id {
		return history.Generation{}, fmt.Errorf("%s is damaged", generationPath(id))
	}
	return g, nil
}

// WriteGeneration adds one.
func (s *Session) WriteGeneration(ctx context.Context, g history.Generation) error {
	return s.put(ctx, generationPath(g.ID), 0o600, g.Text(), "move_staged", generationPath(g.ID))
}

// ForgetGenerations removes some.
func (s *Session) ForgetGenerations(ctx context.Context, ids []history.ID) error {
	request := []string{"forget_generations"}
	for _, id := range ids {
		request = append(request, id.FileName())
	}
	return s.do(ctx, request...)
}
