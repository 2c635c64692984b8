package secrets

import (
	"os"
	"path/filepath"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// home is the path of the cluster file beside which the secrets and the lock file are.
//
// Through a symbolic link that is the real file, so that every way to it finds the
// same CA. But a link that has either file beside it keeps them: a cluster may run on them.
func (st Store) home() string {
	aliases := st.Cluster.Aliases()
	target := aliases[len(aliases)-1]
	if len(aliases) == 1 {
		return target
	}
	for _, file := range aliases {
		// Secrets that the target has too, as in the same directory, are no reason for a second lock file.
		own := st.secretsInfo(file)
		if exists(lockBeside(file)) || own != nil && (file == target || !os.SameFile(own, st.secretsInfo(target))) {
			return file
		}
	}
	if !canBeHome(target) {
		return aliases[0]
	}
	return target
}

func (st Store) secretsBeside(file string) string {
	return filepath.Join(filepath.Dir(file), "secrets", st.Cluster.Name+".yaml")
}

// secretsInfo is nil if there are no secrets beside the cluster file.
func (st Store) secretsInfo(file string) os.FileInfo {
	for _, stat := range []func(string) (os.FileInfo, error){os.Stat, os.Lstat} {
		for _, suffix := range []string{"", encryptedSuffix} {
			if info, err := stat(st.secretsBeside(file) + suffix); err == nil {
				return info
			}
		}
	}
	return nil
}

// LinkWarnings points out secrets beside a link to the cluster file, where a
// command that is given the real file would not find them.
func (st Store) LinkWarnings(s *Secrets) (warnings problem.List) {
	aliases := st.Cluster.Aliases()
	target := aliases[len(aliases)-1]
	if st.home() == target || !canBeHome(target) {
		return nil
	}
	const otherwise = "; for a cluster of its own, replace the link with a copy"
	switch lock, err := readLockAt(lockBeside(target)); {
	case err != nil:
	case !lock.belongsTo(s):
		warnings.Absorb(problem.InFile(lockBeside(target),
			"names another CA than the secrets in use, which are beside a symbolic link to this cluster file",
			"keep only the secrets and lock file that the members use, beside the real file"+otherwise))
	case !lock.exists() && st.secretsInfo(target) == nil:
		warnings.Absorb(problem.InFile(target,
			"has its secrets only beside a symbolic link to it, so a render by this path would make a second CA",
			"move the secrets and the lock file beside the real file, and name the lock file after it"+otherwise))
	}
	return warnings
}

// canBeHome is false for a pipe, and for a file in a read-only store.
func canBeHome(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && isWritable(filepath.Dir(file))
}
