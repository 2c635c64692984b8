package delivery

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/butaneedit"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var seeds = flag.Int("seeds", 50, "how many sequences of edits to play")

func parse(t *testing.T, text string) *butane.Delivery {
	t.Helper()
	snippet, err := butane.ParseSnippet(butane.FCOS, "site.bu", []byte("variant: fcos\nversion: 1.5.0\n"+text), leakguard.New(nil))
	must.Succeed(t, err)
	added := butane.Merge([]*butane.Snippet{snippet})
	return added.Delivery(nil)
}

func booted(users *butane.Delivery) *disk {
	d := installed(users.Entries)
	d.write(member.WrittenFile, node{member.File, users.Record(nil).String(), member.Attributes{Mode: "600", User: "0", Group: "0"}})
	return d
}

func (d *disk) plan(t *testing.T, users *butane.Delivery) (Batch, error) {
	var want []Wanted
	for _, e := range users.Entries {
		want = append(want, Wanted{Entry: e, SHA256: member.Hash(e.Text())})
	}
	m := d.inspect(t, want)
	items := m.Compare(want)
	for _, item := range items {
		if item.Refusal != nil {
			return Batch{}, item.Refusal
		}
	}
	return m.Batch(items, func(Item) bool { return true }, m.Record), nil
}

func (d *disk) apply(t *testing.T, users *butane.Delivery) error {
	batch, err := d.plan(t, users)
	if err == nil {
		err = d.change(batch.Changes, len(batch.Changes))
	}
	if err == nil {
		d.commit()
	}
	return err
}

func TestAfterAnyEditsAndCutsAMemberEqualsOneThatWasInstalled(t *testing.T) {
	for seed := range uint64(*seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		versions := []butaneedit.Site{butaneedit.Site{Shipped: shipped}.Edited(random).Edited(random)}
		d, story := booted(parse(t, versions[0].String())), "boot with"+versions[0].String()
		for range 12 {
			next := versions[len(versions)-1].Edited(random)
			if random.IntN(4) == 0 {
				next = versions[random.IntN(len(versions))]
			}
			versions = append(versions, next)
			users := parse(t, next.String())
			if batch, err := d.plan(t, users); err == nil && random.IntN(3) == 0 {
				count := random.IntN(len(batch.Changes) + 1)
				story += fmt.Sprint("cut after ", count, " changes of", next)
				if err := d.change(batch.Changes, count); err != nil {
					t.Fatalf("seed %d: %v, after\n%s", seed, err, story)
				}
				continue
			}
			story += "apply" + next.String()
			if err := d.apply(t, users); err != nil {
				t.Fatalf("seed %d: %v, after\n%s", seed, err, story)
			}
			if got, want := d.String(), installed(users.Entries).String(); got != want {
				t.Fatalf("seed %d: after\n%s\n%s", seed, story, diff.Diff("got", []byte(got), "want", []byte(want)))
			}
			if again := must.Get(d.plan(t, users)); len(again.Changes) > 0 {
				t.Fatalf("seed %d: there is still %+v to do after\n%s", seed, again.Changes[0], story)
			}
		}
		must.Succeed(t, d.apply(t, parse(t, "")))
		if d.holdsAnything(member.OriginalsDir) {
			t.Fatalf("seed %d: a copy of an original is left after\n%s", seed, story)
		}
	}
}

func TestWhatOthersWroteStays(t *testing.T) {
	const file = "/etc/allowed"
	appends := func(text string) string {
		return fmt.Sprintf("storage: {files: [{path: %s, append: [{inline: %q}]}]}", file, text)
	}
	for name, test := range map[string]struct {
		// The file has before, then gets the first Butane, is edited to meanwhile, and gets the second.
		before, first, meanwhile, second, want string
	}{
		"a later line that ends like ours":       {"a\n", appends("alice\n"), "a\nalice\nmalice\n", "", "a\nmalice\n"},
		"an earlier one, which moves ours":       {"a\n", appends("alice\n"), "malice\na\nalice\n", appends("bob\n"), "malice\na\nbob\n"},
		"text after a last line with no newline": {"a", appends("\nb\n"), "#\na\nb\n", "", "#\na"},
		"the same line of the system's":          {"alice\n", appends("alice\n"), "alice\nalice\n", "", "alice\n"},
		"that line, once ours is gone":           {"alice\n", appends("alice\n"), "alice\n", "", "alice\n"},
		"ours comes back if it was deleted":      {"alice\n", appends("alice\n"), "alice\nb\n", appends("alice\n"), "alice\nb\nalice\n"},
		"a file whose mode we only set":          {"a\n", "storage: {files: [{path: " + file + ", mode: 0600}]}", "a\nb\n", appends("a\n"), "a\nb\na\n"},
		"a file that a program has taken over": {
			"", "storage: {files: [{path: " + file + ", overwrite: true, contents: {inline: x}}]}", "state", "storage: {files: [{path: " + file + "}]}", "state",
		},
		"a file with our very content":        {"a", "storage: {files: [{path: " + file + ", contents: {inline: a}}]}", "a", "", "a"},
		"a file that we were told to replace": {"a\n", "storage: {files: [{path: " + file + ", overwrite: true, contents: {inline: x}}]}", "x", "", "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			d := stockDisk()
			d.write(file, node{member.File, test.before, defaults(member.File)})
			must.Succeed(t, d.apply(t, parse(t, test.first)))
			d.write(file, node{member.File, test.meanwhile, d.nodes[file].Attributes})
			must.Succeed(t, d.apply(t, parse(t, test.second)))
			if got := d.nodes[file]; got.text != test.want || got.Mode != "644" {
				t.Errorf("got %q, want %q with its first mode", got, test.want)
			}
		})
	}
}

func TestWhatIgnitionWouldStopAtIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`files: [{path: ` + shipped + `, contents: {inline: x}}]`:                                         "may not overwrite",
		`links: [{path: ` + shipped + `, target: x}]`:                                                     "may not overwrite",
		`files: [{path: ` + shipped + `/below, contents: {inline: x}}]`:                                   "is a file",
		`files: [{path: /var/site, overwrite: true, contents: {inline: x}}]`:                              "is a directory",
		`files: [{path: /etc/link, append: [{inline: x}]}]`:                                               "is a link",
		`files: [{path: /etc/link/a, contents: {inline: x}}, {path: /var/site/a, contents: {inline: y}}]`: "through a link",
	} {
		d := stockDisk()
		d.write("/etc/link", node{member.Link, "/var/site", defaults(member.Link)})
		if _, err := d.plan(t, parse(t, "storage: {"+text+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnotherSpellingOfAPathIsTheSameEntry(t *testing.T) {
	d := stockDisk()
	d.write("/etc/link", node{member.Link, "/var/site", defaults(member.Link)})
	stock := d.String()
	replaces := func(path string) *butane.Delivery {
		return parse(t, "storage: {files: [{path: "+path+", overwrite: true, contents: {inline: x}}]}")
	}
	must.Succeed(t, d.apply(t, replaces("/etc/link/stock")))
	if batch := must.Get(d.plan(t, replaces("/var/site/stock"))); len(batch.Items) > 0 {
		t.Errorf("it would do %+v", batch.Changes)
	}
	must.Succeed(t, d.apply(t, replaces("/var/site/stock")), d.apply(t, parse(t, "")))
	if d.String() != stock {
		t.Errorf("the original has not come back:\n%s", d)
	}
}

func TestADirectoryAndItsFileMayBeSpelledDifferently(t *testing.T) {
	d := stockDisk()
	d.write("/etc/link", node{member.Link, "/var/site", defaults(member.Link)})
	users := parse(t, "storage: {directories: [{path: /var/site/keys, mode: 0700}], files: [{path: /etc/link/keys/a}]}")
	must.Succeed(t, d.apply(t, users))
	if again := must.Get(d.plan(t, users)); d.nodes["/var/site/keys"].Mode != "700" || len(again.Changes) > 0 {
		t.Errorf("it would go on with %+v after\n%s", again.Changes, d)
	}
}

func TestAHomeDirectoryDoesNotBecomeRoots(t *testing.T) {
	const dir, file = "/home/core/.ssh", "files: [{path: /home/core/.ssh/config}]"
	d := booted(parse(t, "storage: {directories: [{path: "+dir+", mode: 0700, user: {id: 1000}}], "+file+"}"))
	must.Succeed(t, d.apply(t, parse(t, "storage: {"+file+"}")))
	if got := d.nodes[dir]; got.Mode != "700" || got.User != "1000" {
		t.Errorf("it is %+v", got)
	}
}

func TestADirectoryThatStaysGrantsNoMoreThanBefore(t *testing.T) {
	for mode, want := range map[string]string{"0777": "755", "0700": "700"} {
		d := booted(parse(t, "storage: {directories: [{path: /var/site, mode: "+mode+"}]}"))
		must.Succeed(t, d.apply(t, parse(t, "")))
		if got := d.nodes["/var/site"].Mode; got != want {
			t.Errorf("%s becomes %s, want %s", mode, got, want)
		}
	}
}

func TestAModeOfAnEarlierFormatGoesWithItsField(t *testing.T) {
	entry := func(more string) *butane.Delivery { return parse(t, "storage: {files: [{path: "+shipped+more+"}]}") }
	d := booted(entry(", mode: 0666"))
	d.nodes[member.WrittenFile] = node{kind: member.File, text: `{"version":1,"appended":{"` + shipped + `":""}}`}
	must.Succeed(t, d.apply(t, entry(", mode: 0666")), d.apply(t, entry("")))
	if got := d.nodes[shipped].Mode; got != "640" {
		t.Errorf("the mode is %s", got)
	}
}

func TestTheSystemsFileComesBackAsItIsShippedByThen(t *testing.T) {
	d := stockDisk()
	must.Succeed(t, d.apply(t, parse(t, "storage: {files: [{path: "+shipped+", overwrite: true, contents: {inline: x}}]}")))
	d.write(member.FCOSShipped+"/shipped.conf", node{member.File, "updated", defaults(member.File)})
	must.Succeed(t, d.apply(t, parse(t, "")))
	if got := d.nodes[shipped].text; got != "updated" {
		t.Errorf("it is %q", got)
	}
}
