package day2

import (
	"fmt"
	"maps"
	"slices"
)

var versions = []string{"3.5.36", "3.6.17", "3.7.4"}

// prefixes are those that a client may be limited to, and last one that none is given.
var prefixes = []string{"a/", "b/", "other/"}

// settings are what a cluster file says.
type settings struct {
	// numbers are those in the members' names.
	numbers       []int
	series, edits int
	// isStaggered and isEmbedded turn the defaults off.
	isStaggered, isEmbedded bool
	// asksForLock is needed with embedded keys, where that strategy is no default.
	asksForLock bool
	// uploads is the section backups, or empty.
	uploads string
	// clients lack admin, and sshKeys the operator's own.
	clients map[string]client
	sshKeys []string
}

// A client with neither prefix has full access.
type client struct {
	read, write string
	hasPassword bool
}

func (c client) hasLimits() bool { return c.read+c.write != "" }

func (s settings) clone() settings {
	s.numbers, s.clients, s.sshKeys = slices.Clone(s.numbers), maps.Clone(s.clients), slices.Clone(s.sshKeys)
	return s
}

func (s settings) version() string { return versions[s.series] }

func (s settings) quota() int { return 1<<30 + s.edits }

func (s settings) hasLimits() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.clients)), client.hasLimits)
}

func (s settings) clientNames() []string { return slices.Sorted(maps.Keys(s.clients)) }

func memberName(number int) string { return fmt.Sprint("etcd-", number) }

func (s settings) memberNames() (names []string) {
	for _, n := range s.numbers {
		names = append(names, memberName(n))
	}
	return names
}

func (s settings) lists(holder string) bool {
	_, isClient := s.clients[holder]
	return isClient || holder == "admin" || slices.Contains(s.memberNames(), holder)
}

// facts map each thing that a checkout can change to its value. One that is absent has the empty value.
type facts map[string]string

const (
	quotaFact, sshKeyFact, memberFact, limitsFact = "the quota", "the SSH key ", "the member ", "the limits of "
	listed                                        = "listed"
)

func (s settings) facts() facts {
	f := facts{
		quotaFact: fmt.Sprint(s.quota()), "the version": s.version(),
		"the uploads": s.uploads, "the updates": fmt.Sprint(s.isStaggered, s.asksForLock),
	}
	for name, c := range s.clients {
		f["the client "+name] = fmt.Sprintf("listed, with a password: %t", c.hasPassword)
		f[limitsFact+name] = c.limits()
	}
	for _, key := range s.sshKeys {
		f[sshKeyFact+key] = listed
	}
	for _, name := range s.memberNames() {
		f[memberFact+name] = listed
	}
	return f
}

func (c client) limits() string {
	if !c.hasLimits() {
		return ""
	}
	return fmt.Sprintf("read [%s] write [%s]", c.read, c.write)
}
