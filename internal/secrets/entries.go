package secrets

import (
	"slices"
	"strconv"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// entry has the certificates that the requests would give.
func (s *Secrets) entry(h credentials.Holder, requests ...request) credentials.Entry {
	entry := credentials.Entry{
		Holder: h, Keys: s.KeysOf(h), State: credentials.Issued, Certificates: map[credentials.Serial]credentials.Date{},
	}
	for _, r := range requests {
		entry.Certificates[credentials.SerialOf(r.ca.Serial(r.seed, r.leaf))] = credentials.DateOf(r.leaf.NotAfter)
	}
	return entry
}

// ClientEntry has the certificate that the client gets now.
func (s *Secrets) ClientEntry(client spec.Client) credentials.Entry {
	return s.entry(credentials.Holder{Client: client.Name}, s.clientRequest(client))
}

// EveryCertificateOf has each valid certificate that a client of that name can have had since its last revocation.
func (s *Secrets) EveryCertificateOf(client string, now time.Time) credentials.Entry {
	h := credentials.Holder{Client: client}
	var requests []request
	for _, r := range append(s.Earlier(now), s.current()) {
		// The client may have changed its kind of authentication.
		requests = append(requests, s.request(r, h, certs.Client), s.request(r, h, certs.PasswordClient))
	}
	return s.entry(h, requests...)
}

// MemberEntry has a member's certificates of every renewal, for each set of names.
func (s *Secrets) MemberEntry(name string, now time.Time, names ...credentials.Names) credentials.Entry {
	h := credentials.Holder{Member: name}
	var requests []request
	for _, r := range append(s.Earlier(now), s.current()) {
		for _, n := range names {
			requests = append(requests, s.request(r, h, certs.Server, n.Server...), s.request(r, h, certs.Peer, n.Peer))
		}
	}
	entry := s.entry(h, requests...)
	entry.Names = names
	return entry
}

// EveryCertificateOfMember is for each set of names that the member has had, with any of its keys.
func (s *Secrets) EveryCertificateOfMember(name string, record credentials.Record, now time.Time) credentials.Entry {
	var names []credentials.Names
	for _, e := range record.Where(func(e credentials.Entry) bool { return e.Member == name }) {
		names = append(names, e.Names...)
	}
	return s.MemberEntry(name, now, names...)
}

// ReplacedBy has all that s can have given the members to which next gives other keys, since next cannot work that out.
func (s *Secrets) ReplacedBy(next *Secrets, record credentials.Record, now time.Time) (replaced credentials.Record) {
	for _, e := range record {
		if e.Member != "" && e.Keys == s.KeysOf(e.Holder) && e.Keys != next.KeysOf(e.Holder) {
			replaced = append(replaced, s.EveryCertificateOfMember(e.Member, record, now))
		}
	}
	return replaced
}

// revokedEntries are the clients' revocations as a record. They also end the keys that each
// had before, in case other secrets that lack the revocation have renewed those.
func (s *Secrets) revokedEntries() (record credentials.Record) {
	for _, r := range s.Revoked {
		if r.Client == "" {
			continue
		}
		for count := range r.Count {
			record = append(record, credentials.Entry{Holder: r.Holder, Keys: strconv.Itoa(count)})
		}
		first := &record[len(record)-r.Count]
		first.Certificates = map[credentials.Serial]credentials.Date{}
		for _, serial := range r.Serials {
			first.Certificates[serial] = ""
		}
	}
	return record.As(credentials.Revoked)
}

// Credentials joins what the lock file and the secrets record. The unlisted clients, of which
// the caller has found some trace, count as issued unless there is a record of them.
func (st Store) Credentials(s *Secrets, now time.Time, unlisted ...string) (credentials.Record, error) {
	lock, err := st.readLock()
	if err != nil {
		return nil, err
	}
	record := credentials.Merge(lock.Credentials, s.revokedEntries())
	for _, r := range s.Revoked {
		if len(r.Replaced) > 0 {
			record = credentials.Merge(record, r.Replaced.WithoutExpired(now))
		}
	}
	record = s.WithNewKeysOfLeavers(record, st.Cluster.Holders(), now)
	unlisted = slices.DeleteFunc(slices.Clone(unlisted), func(name string) bool {
		return record.Has(credentials.Holder{Client: name})
	})
	for name, notBefore := range lock.Clients {
		_, notInFile := st.Cluster.Client(name)
		if notInFile != nil && s.AcceptsIssuedBy(notBefore, now) && s.RevocationOf(credentials.Holder{Client: name}).Salt == "" {
			unlisted = append(unlisted, name)
		}
	}
	for _, name := range unlisted {
		record = append(record, s.EveryCertificateOf(name, now))
	}
	return s.WithLateCertificates(record.WithRevoked(record.RevokedSerials()), now), nil
}

// revokedWithSameKeys are the entries of a merged record that are revoked, although s would still give those keys.
func (s *Secrets) revokedWithSameKeys(record credentials.Record) credentials.Record {
	return record.Where(func(e credentials.Entry) bool {
		return e.State == credentials.Revoked && e.Keys == s.KeysOf(e.Holder)
	})
}

// WithLateCertificates adds to each revoked entry all that s can give its holder, since a
// checkout that still lists the name may have rendered any of it.
func (s *Secrets) WithLateCertificates(record credentials.Record, now time.Time) credentials.Record {
	var late credentials.Record
	for _, e := range s.revokedWithSameKeys(record) {
		late = append(late, s.allOf(e.Holder, record, now))
	}
	return credentials.Merge(record, late)
}

// WithNewKeysOfLeavers adds to a merged record the keys that followed a revocation, for each holder that is not in
// the file. The checkout that rendered them may have shared its secrets and not its lock file.
func (s *Secrets) WithNewKeysOfLeavers(record credentials.Record, inFile []credentials.Holder, now time.Time) credentials.Record {
	var unrecorded credentials.Record
	for _, r := range s.Revoked {
		isRecorded := record.StateOf(credentials.Entry{Holder: r.Holder, Keys: r.keys()}) != ""
		if isRecorded || r.Salt == "" || r.Left || slices.Contains(inFile, r.Holder) {
			continue
		}
		// A member has none if the record lacks its names.
		if entry := s.allOf(r.Holder, record, now); len(entry.Certificates) > 0 {
			unrecorded = append(unrecorded, entry)
		}
	}
	return credentials.Merge(record, unrecorded.As(credentials.Managed))
}

// allOf has each certificate that s can give the holder with its present keys.
func (s *Secrets) allOf(h credentials.Holder, record credentials.Record, now time.Time) credentials.Entry {
	if h.Client != "" {
		return s.EveryCertificateOf(h.Client, now)
	}
	return s.EveryCertificateOfMember(h.Member, record, now)
}

// CatchUp notes in s the revocations that only the lock file has. It comes before a renewal, whose
// certificates for those clients would otherwise have to be revoked too, at the cost of a restart.
func (st Store) CatchUp(s *Secrets, now time.Time) error {
	record, err := st.Credentials(s, now)
	for _, h := range s.revokedWithSameKeys(record).Holders() {
		if h.Client != "" || !slices.Contains(st.Cluster.Holders(), h) {
			st.Revoke(s, h, now)
		}
	}
	return err
}

// Revoke is [Secrets.Revoke], and notes whether the holder has left the file.
func (st Store) Revoke(s *Secrets, h credentials.Holder, now time.Time) {
	s.Revoke(h, now)
	s.Revoked[len(s.Revoked)-1].Left = !slices.Contains(st.Cluster.Holders(), h)
}

// CheckKnowsOfLeavers refuses a checkout that lists a name only because it is from before that one was deleted.
// The key that it would render is one that nothing has revoked.
func (st Store) CheckKnowsOfLeavers(s *Secrets) error {
	lock, err := st.readLock()
	for _, h := range st.Cluster.Holders() {
		own := lock.Credentials.Where(func(e credentials.Entry) bool { return e.Holder == h })
		knows := slices.ContainsFunc(own, func(e credentials.Entry) bool {
			return e.Keys == s.KeysOf(h) || e.State == credentials.Revoked && countOf(e) >= s.RevocationOf(h).Count-1
		})
		// An earlier release's lock file has no entries, and is from before any such revocation.
		if err == nil && s.RevocationOf(h).Left && (len(own) > 0 || lock.isOld()) && !knows {
			return problem.InFile(st.LockPath(), h.String()+" has been deleted and revoked since this lock file was written",
				"get the current cluster file and lock file")
		}
	}
	return err
}

// OldLockHasClients reports whether the lock file has an earlier release's format, and knows
// of the certificates that s gives to the file's clients.
func (st Store) OldLockHasClients(s *Secrets) bool {
	lock, _ := st.readLock() // opening the secrets has reported it
	return lock.isOld() && !slices.ContainsFunc(st.Cluster.Clients, func(client spec.Client) bool {
		return client.Name != spec.Admin && s.NotBefore.After(lock.Clients[client.Name])
	})
}

// UnrecordedWarnings name the members among the entries that have a certificate which the lock file lacks.
func (st Store) UnrecordedWarnings(entries credentials.Record) (warnings problem.List) {
	lock, _ := st.readLock() // opening the secrets has reported it
	recorded := lock.Credentials.Serials()
	for _, e := range entries {
		// An earlier release's lock file has no entries, and a render may leave it so.
		if e.Member != "" && len(recorded) > 0 && !recorded.HasAll(credentials.Record{e}.Serials()) {
			warnings.Absorb(problem.InFile(st.LockPath(), "lacks certificates of "+e.String()+", so they could not be revoked",
				"run `etcdgen render` or `etcdgen apply` before you edit the file again, and commit the lock file"))
		}
	}
	return warnings
}

// RecordCredentials adds to the lock file's record. It must be given all of [Store.Credentials], and the file's clients.
func (st Store) RecordCredentials(record credentials.Record, now time.Time) error {
	return st.editLock(func(lock *lockFile) {
		lock.Credentials, lock.Clients = credentials.Merge(lock.Credentials, record).WithoutExpired(now), nil
	})
}
