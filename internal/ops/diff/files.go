package diff

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A FileChange is the same change to one path on some members.
type FileChange struct {
	Path    string   `json:"path"`
	Members []string `json:"members"`
	// Diff is in the unified format. Without one, Withheld says why.
	Diff     string `json:"diff,omitzero"`
	Withheld string `json:"withheld,omitzero"`
}

// A file is one version of a path.
type file struct {
	text     string
	withheld string
}

func fileChanges(before, after *spec.Cluster, p planner.Prediction, showContents bool) []FileChange {
	changes := []FileChange{}
	for _, m := range after.Members {
		earlier, err := before.Member(m.Name)
		if err != nil {
			continue
		}
		old, current := filesOf(earlier, p.Before[m.Name], showContents), filesOf(m, p.After[m.Name], showContents)
		for _, path := range keysOfBoth(old, current) {
			if old[path] != current[path] {
				changes = addChange(changes, changeOf(path, old[path], current[path]), m.Name)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

func addChange(changes []FileChange, change FileChange, name string) []FileChange {
	i := slices.IndexFunc(changes, func(other FileChange) bool {
		return other.Path == change.Path && other.Diff == change.Diff && other.Withheld == change.Withheld
	})
	if i < 0 {
		i, changes = len(changes), append(changes, change)
	}
	changes[i].Members = append(changes[i].Members, name)
	return changes
}

func changeOf(path string, old, current file) FileChange {
	for _, version := range []file{old, current} {
		if version.withheld != "" {
			return FileChange{Path: path, Withheld: version.withheld}
		}
	}
	unified := diff.Diff("old"+path, []byte(old.text), "new"+path, []byte(current.text))
	_, withoutCommand, _ := strings.Cut(string(unified), "\n")
	return FileChange{Path: path, Diff: withoutCommand}
}

// ignitionSection stands in the place of a path for the settings of Ignition itself, such as its proxy.
const ignitionSection = "(ignition)"

const usersSecret = "your Butane may hold secrets; --show-contents prints it"

func filesOf(m spec.Member, rendered []butane.File, showContents bool) map[string]file {
	files, users := map[string]file{}, m.Added
	for _, entry := range users.Below("/") {
		files[entry.Path] = usersFile(entry, showContents)
	}
	if settings := m.Added.Config.Ignition; !reflect.DeepEqual(settings, types.Ignition{Version: settings.Version}) {
		text, _ := json.MarshalIndent(settings, "", "  ") // Ignition's types always can be
		files[ignitionSection] = file{text: string(text) + "\n", withheld: withheldUnless(showContents)}
	}
	for _, f := range rendered {
		version := file{text: f.Content}
		switch {
		// NetworkManager wants its files private, and etcdgen's hold no secret.
		case strings.HasPrefix(f.Path, member.TLSDir+"/"),
			f.Mode&0o044 == 0 && !slices.Contains(member.NetworkManagerFiles(), f.Path):
			version.withheld = "it is a certificate, or holds a key or a login"
		// etcdgen has merged the user's lines into its own.
		case users.Entry(f.Path) != nil && !showContents:
			version.withheld = usersSecret
		}
		files[f.Path] = version
	}
	return files
}

func usersFile(entry *butane.Entry, showContents bool) file {
	text, known := entry.Text()
	if entry.Target != "" {
		text, known = fmt.Sprintf("(a link to %s)\n", entry.Target), true
	}
	switch {
	case !known:
		return file{withheld: "it is large, or the machine fetches it"}
	case showContents && !utf8.ValidString(text):
		return file{text, "it is not text"}
	}
	return file{text, withheldUnless(showContents)}
}

func withheldUnless(showContents bool) string {
	if showContents {
		return ""
	}
	return usersSecret
}

// withOtherButane are the members that Ignition would be given anything else for, whether or not a file or a step shows it.
func withOtherButane(before, after *spec.Cluster) (names []string) {
	for _, m := range after.Members {
		if earlier, err := before.Member(m.Name); err == nil && !earlier.Added.Equal(&m.Added) {
			names = append(names, m.Name)
		}
	}
	return names
}
