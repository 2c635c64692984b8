//go:build linux

package day2

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var (
	clientNames    = []string{"app", "web", "cron"}
	colleaguesKeys = []string{publicKey(1), publicKey(2)}
	someRights     = []client{{}, {write: "a/"}, {read: "a/"}, {read: "a/", write: "b/"}, {write: "b/"}}
)

func publicKey(n byte) string {
	public := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize)).Public()
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must.Get(ssh.NewPublicKey(public)))))
}

// edits each change the current checkout's settings, in some way.
var edits = []func(*history){editClients, editClients, editRights, editPassword, editSSHKeys}

// editClients deletes a client, or adds one whose name may have been there before.
func editClients(h *history) {
	name := pick(h.dice, clientNames)
	if len(h.clientNames()) > 0 && h.oneIn(2) {
		name = pick(h.dice, h.clientNames())
	}
	if h.lists(name) {
		delete(h.settings.clients, name)
		return
	}
	c := pick(h.dice, someRights)
	c.hasPassword = h.oneIn(3)
	h.settings.clients[name] = c
}

// editClient changes a client, and adds it if the file has none.
func (h *history) editClient(change func(*client)) {
	name := clientNames[0]
	if names := h.clientNames(); len(names) > 0 {
		name = pick(h.dice, names)
	}
	c := h.settings.clients[name]
	change(&c)
	h.settings.clients[name] = c
}

func editRights(h *history) {
	h.editClient(func(c *client) {
		next := pick(h.dice, slices.DeleteFunc(slices.Clone(someRights), func(other client) bool { return other.limits() == c.limits() }))
		c.read, c.write = next.read, next.write
	})
}

func editPassword(h *history) { h.editClient(func(c *client) { c.hasPassword = !c.hasPassword }) }

func editSSHKeys(h *history) {
	key := pick(h.dice, colleaguesKeys)
	if i := slices.Index(h.sshKeys, key); i >= 0 {
		h.sshKeys = slices.Delete(h.sshKeys, i, i+1)
	} else {
		h.sshKeys = append(h.sshKeys, key)
	}
}

// editMembers puts a new member in one's place, whose machine stays off.
func editMembers(h *history) {
	leaving := h.dice.IntN(len(h.numbers))
	h.numbers = append(slices.Delete(h.numbers, leaving, leaving+1), len(h.machines)+1)
}

// editAccess makes one or two edits, and renders them.
func (h *history) editAccess() {
	for range 1 + h.dice.IntN(2) {
		pick(h.dice, edits)(h)
	}
	h.render()
}

func changeAccess(h *history) {
	h.keepCopy()
	h.editAccess()
	h.risky("apply", file)
}

// deleteAndReturn has a name come back, which must not bring its earlier certificate and password back.
func deleteAndReturn(h *history) {
	h.keepCopy()
	before := h.clone()
	if len(before.clients) == 0 {
		changeAccess(h)
		return
	}
	delete(h.settings.clients, pick(h.dice, h.clientNames()))
	h.render()
	h.risky("apply", file)
	h.settings = before
	h.render()
	h.risky("apply", file)
}

// revoke takes a client, or now and then a member.
func revoke(h *history) {
	h.keepCopy()
	holders := h.clientNames()
	if len(holders) == 0 || h.oneIn(4) {
		holders = h.memberNames()
	}
	if h.etcdgen("certs", "revoke", file, pick(h.dice, holders)) {
		h.risky("apply", file)
	}
}

// pullAndEdit is two colleagues who take turns as they should.
func pullAndEdit(h *history) {
	h.switchCheckouts()
	h.pull(h.other)
	if h.oneIn(4) {
		replaceMember(h)
	} else {
		changeAccess(h)
	}
}

// editBehind has each checkout make an edit, and the second apply without a pull. It returns the
// generation that the refusal names. There is none if the first edit has reached no member that the second finds.
func (h *history) editBehind() (generation string) {
	if h.oneIn(4) {
		replaceMember(h)
	} else {
		changeAccess(h)
	}
	changesMembers := h.oneIn(5)
	if changesMembers || !slices.Equal(h.numbers, h.other.numbers) {
		h.makeWhole()
	}
	h.switchCheckouts()
	// Its own version may be two series away, which would be refused whatever the checkout knows.
	h.series = h.other.series
	if changesMembers {
		editMembers(h)
	}
	h.editAccess()
	h.etcdgen("apply", file, "--prune")
	if match := overwriteHint.FindStringSubmatch(h.said); match != nil {
		return match[1]
	}
	return ""
}

var overwriteHint = regexp.MustCompile(`pass --overwrite (\d+)`)

// editBehindAndPull gives the refused edit up, and mostly makes another.
func editBehindAndPull(h *history) {
	switch {
	case h.editBehind() == "":
	case h.oneIn(3):
		h.switchCheckouts()
	default:
		h.pull(h.other)
		changeAccess(h)
	}
}

// editBehindAndOverwrite leaves the first checkout behind, which then tries too.
func editBehindAndOverwrite(h *history) {
	generation := h.editBehind()
	if generation == "" {
		return
	}
	if !slices.Equal(h.numbers, h.other.numbers) {
		h.powerOn(h.members()...)
	}
	h.risky("apply", file, "--prune", "--overwrite", generation)
	h.switchCheckouts()
	h.etcdgen("apply", file)
	h.switchCheckouts()
}

// switchCheckouts has the colleague take over. The testbed knows one directory, so the two checkouts take
// turns in it. They share the secrets file, as through a vault, so that only the generations tell them apart.
func (h *history) switchCheckouts() {
	h.bed.Operator.MustRun("sh", "-ec", `mkdir leaving; mv cluster.yaml cluster.lock out leaving
		mv "$0"/* .; rmdir "$0"; mv leaving "$0"`, h.other.dir)
	h.checkout, h.other = h.other, h.checkout
	h.dir, h.other.dir = h.other.dir, h.dir
	h.logf("%s takes over", h.name)
	h.render()
}

// pull takes another checkout's cluster file and lock file, in place of any edits.
func (h *history) pull(from *checkout) {
	h.logf("%s pulls from %s", h.name, from.name)
	h.bed.Operator.MustRun("cp", from.dir+"/cluster.lock", ".")
	h.settings, h.knows, h.issued = from.clone(), maps.Clone(from.knows), maps.Clone(from.issued)
	h.render()
}

// catchUp is for a checkout that status calls behind: it pulls from whoever has that generation. If two
// checkouts have each reached other members, no pull knows of both, and the operator has to choose.
func (h *history) catchUp(behind generation) {
	if !h.pulled[behind] {
		h.pulled[behind] = true
		for _, c := range slices.Backward(append(slices.Clone(h.copies), h.other)) {
			if lock := must.Get(os.ReadFile(filepath.Join(h.bed.Dir, c.dir, "cluster.lock"))); bytes.Contains(lock, []byte(behind.Digest)) {
				h.pull(c)
				h.heal()
				return
			}
		}
	}
	h.etcdgen("apply", file, "--overwrite", fmt.Sprint(behind.Number))
}
