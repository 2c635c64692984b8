package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

// readCredentials adds what was applied from a checkout whose lock file has not come here.
func (v *View) readCredentials(ctx context.Context, now time.Time, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, min(timeout, askTimeout))
	defer cancel()
	machines := slices.DeleteFunc(v.Machines.Reached(), func(m *Machine) bool { return v.Report.Member(m.Name).Foreign })
	records := make([]credentials.Record, len(machines))
	err := Each(machines, func(m *Machine) (err error) {
		records[slices.Index(machines, m)], _, err = m.ReadCredentials(ctx)
		return err
	})
	v.evidence.Credentials = credentials.Merge(v.evidence.Credentials, credentials.Merge(records...).WithoutExpired(now))
	return err
}
