package butane

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
)

// The permissions in a mode.
const mayRead, maySearch = 4, 1

// ClosesDirectory reports whether the mode and owner that a directory is given keep etcd's user out.
func (a *Additions) ClosesDirectory(directory string) bool {
	return slices.ContainsFunc(a.Config.Storage.Directories, func(d types.Directory) bool {
		return d.Path == directory && denies(d.Node, d.Mode, maySearch)
	})
}

// ClosedToEtcd is the file, or a directory on the way to it in etcd's container, whose mode and owner keep etcd out.
// It is empty if there is none. It is not certain if something else on the machine may open it.
func (a *Additions) ClosedToEtcd(file string) (closed string, certain bool) {
	for _, f := range a.Config.Storage.Files {
		if f.Path == file && denies(f.Node, f.Mode, mayRead) {
			closed = f.Path
		}
	}
	for _, d := range a.Config.Storage.Directories {
		// The container does not see what is above its mounts, and etcd's unit opens the data directory.
		isSeen := within(d.Path, member.TLSDir) || within(path.Dir(d.Path), member.DataDir)
		if isSeen && within(file, d.Path) && denies(d.Node, d.Mode, maySearch) {
			closed = d.Path
		}
	}
	return closed, closed != "" && !a.MergesUnknown() && !slices.ContainsFunc(a.Below("/"), func(e *Entry) bool {
		text, _ := e.Text()
		return strings.Contains(text, path.Dir(closed))
	})
}

// denies is false if an owner has a name that may stand for etcd's number.
func denies(node types.Node, mode *int, permission int) bool {
	if mode == nil {
		return false
	}
	// classes gives the bits of the mode that may apply: the owner's own, or the next ones.
	classes := func(owner string, own, next int) int {
		_, err := strconv.Atoi(cmp.Or(owner, "0"))
		switch {
		case owner == strconv.Itoa(member.User):
			return own
		case err == nil, owner == "root", owner == "core":
			return next
		}
		return own | next
	}
	group := classes(account(node.Group.ID, node.Group.Name), *mode>>3, *mode)
	return classes(account(node.User.ID, node.User.Name), *mode>>6, group)&permission == 0
}
