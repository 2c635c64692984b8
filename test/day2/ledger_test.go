package day2

import (
	"fmt"
	"slices"
)

// A ledger follows which certificates the current checkout has issued, and how
// far each member has come. Certificates are known by their serial numbers.
type ledger struct {
	// generation counts the renewals and rotation steps, and issued tells in which one a certificate first appeared.
	generation int
	issued     map[string]int
	// trusted are the CAs of the checkout, and revoked those that it has dropped.
	trusted, revoked []string
	members          map[string]*progress
}

type progress struct {
	generation int
	dropped    []string
}

func newLedger() *ledger { return &ledger{issued: map[string]int{}, members: map[string]*progress{}} }

// rendered notes the checkout's certificates and CAs.
func (l *ledger) rendered(certificates, authorities []string) {
	for _, serial := range certificates {
		if _, known := l.issued[serial]; !known {
			l.issued[serial] = l.generation
		}
	}
	for _, authority := range l.trusted {
		if !slices.Contains(authorities, authority) {
			l.revoked = append(l.revoked, authority)
		}
	}
	l.trusted = authorities
}

// observe checks what a member holds. While a change is unfinished it may be
// rolled back, so only a settled one counts as progress.
func (l *ledger) observe(member, certificate string, authorities []string, settled bool) error {
	if l.members[member] == nil {
		l.members[member] = &progress{}
	}
	reached := l.members[member]
	for _, authority := range reached.dropped {
		if slices.Contains(authorities, authority) {
			return fmt.Errorf("%s trusts the revoked CA %s again", member, authority)
		}
	}
	generation, known := l.issued[certificate]
	if !known {
		return fmt.Errorf("%s has the certificate %s, which the current checkout never issued", member, certificate)
	}
	if generation < reached.generation {
		return fmt.Errorf("%s had a certificate of generation %d, and has an older one of generation %d",
			member, reached.generation, generation)
	}
	if settled {
		reached.generation = generation
		if slices.Equal(authorities, l.trusted) {
			reached.dropped = l.revoked
		}
	}
	return nil
}
