package day2

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type kind string

const (
	clientCertificate kind = "certificate"
	// A client with a password gets a certificate that names nobody.
	namelessCertificate kind = "nameless certificate"
	password            kind = "password"
	serverCertificate   kind = "server certificate"
	peerCertificate     kind = "peer certificate"
)

// A line is all that a client or member is given from one revocation to the next.
type line struct{ holder, revocation string }

// A credential is a certificate or a password that some render has written.
type credential struct {
	line
	kind kind
	// id is the serial number, or the password. authority is the serial number of a certificate's CA.
	id, authority string
	pair          tls.Certificate
}

func (c *credential) String() string {
	if c.kind == password {
		return fmt.Sprintf("the password %.6s... of %s", c.id, c.holder)
	}
	return fmt.Sprintf("the %s %s of %s", c.kind, c.id, c.holder)
}

// An access says what a credential can do with each of the prefixes, as in "rw r- --".
type access string

const (
	refused    access = "refused"
	noRights   access = "-- -- --"
	fullAccess access = "rw rw rw"
)

func accessBy(may func(prefix string, write bool) bool) access {
	var words []string
	for _, prefix := range prefixes {
		word := []byte("--")
		for i, write := range []bool{false, true} {
			if may(prefix, write) {
				word[i] = "rw"[i]
			}
		}
		words = append(words, string(word))
	}
	return access(strings.Join(words, " "))
}

func (c client) access() access {
	return accessBy(func(prefix string, write bool) bool {
		return !c.hasLimits() || prefix == c.write || prefix == c.read && !write
	})
}

// A grant is what one checkout gives out.
type grant struct {
	settings
	// revocations name the last one of each holder, and trusted are the CAs.
	revocations map[string]string
	trusted     []string
	// issued are the credentials that it has rendered, or that came with a pull.
	issued map[*credential]bool
}

func (g grant) gives(l line) bool {
	return g.lists(l.holder) && g.revocations[l.holder] == l.revocation
}

// accessOf is for a credential of a line that the checkout gives.
func (g grant) accessOf(c *credential) access {
	switch holder := g.clients[c.holder]; {
	case c.kind == password && (!holder.hasPassword || !g.hasLimits()):
		return refused
	case !g.hasLimits(), c.kind == peerCertificate:
		return fullAccess
	case c.kind == namelessCertificate, c.kind == serverCertificate:
		return noRights
	default:
		return holder.access()
	}
}

// A roll follows every credential of every checkout.
type roll struct {
	all []*credential
	// recorded were known to an apply that exited with 0, so the members can tell any checkout of them.
	recorded map[*credential]bool
	// inForce and ended are what such an apply has left of a line. One that is doomed may have been ended by any command.
	inForce, ended, doomed map[line]bool
}

func newRoll() *roll {
	return &roll{recorded: map[*credential]bool{}, inForce: map[line]bool{}, ended: map[line]bool{}, doomed: map[line]bool{}}
}

// add returns the roll's own entry for a credential.
func (r *roll) add(c credential) *credential {
	if i := slices.IndexFunc(r.all, func(other *credential) bool { return other.id == c.id }); i >= 0 {
		return r.all[i]
	}
	r.all = append(r.all, &c)
	return &c
}

// doom notes a reason to end what the holders have been given so far.
func (r *roll) doom(is func(holder string) bool) {
	for _, c := range r.all {
		if is(c.holder) {
			r.doomed[c.line] = true
		}
	}
}

// applied gives the access that each credential must have after an apply that exited with 0. It leaves
// out only what another checkout has rendered and neither applied nor shared, since nothing can know of that.
func (r *roll) applied(g grant) (map[*credential]access, error) {
	want := map[*credential]access{}
	for _, c := range r.all {
		r.recorded[c] = r.recorded[c] || g.issued[c]
		switch gives := g.gives(c.line); {
		case gives && r.ended[c.line]:
			return nil, fmt.Errorf("%s was revoked, and is given out again", c)
		case !gives && r.inForce[c.line] && !r.doomed[c.line]:
			return nil, fmt.Errorf("%s is replaced, although nobody has revoked or deleted it", c)
		case !gives && r.recorded[c]:
			want[c], r.ended[c.line] = refused, true
		case c.kind != password && !slices.Contains(g.trusted, c.authority):
			want[c] = refused
		case gives:
			want[c], r.inForce[c.line] = g.accessOf(c), true
		}
	}
	return want, nil
}

// compareAccess takes what one member has allowed.
func compareAccess(member string, want, got map[*credential]access) error {
	var errs []error
	for c := range want {
		if got[c] != want[c] {
			errs = append(errs, fmt.Errorf("on %s, %s has the access %q to %v, not %q", member, c, got[c], prefixes, want[c]))
		}
	}
	return errors.Join(errs...)
}
