package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
)

// ReadCredentials gives the machine's record, and its text. One that is damaged counts as empty,
// since apply writes it again from the others.
func (m *Machine) ReadCredentials(ctx context.Context) (credentials.Record, string, error) {
	text, err := m.Session.ReadFile(ctx, member.CredentialsFile)
	if err != nil {
		return nil, "", err
	}
	record, err := credentials.Parse(text)
	if err != nil && !errors.Is(err, credentials.ErrDamaged) {
		return nil, "", fmt.Errorf("%s %w", member.CredentialsFile, err)
	}
	return record, string(text), nil
}
