package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// twin is another cluster file in the same directory, whose lock file is for a cluster of the
// same name. The two would share their secrets and their output directory.
func (st Store) twin() (file string, lock lockFile) {
	dir := filepath.Dir(st.LockPath())
	own, err := os.Stat(st.home())
	if err != nil {
		return "", lock // it is the text of a query
	}
	entries, _ := os.ReadDir(dir) // without a listing there is none to find
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".lock" || entry.Name() == filepath.Base(st.LockPath()) {
			continue
		}
		// Other programs have lock files too.
		if lock, _ = readLockAt(path); lock.Cluster != st.Cluster.Name {
			continue
		}
		stem := strings.TrimSuffix(path, ".lock")
		for _, file := range []string{filepath.Join(dir, lock.File), stem + ".yaml", stem + ".yml"} {
			if info, err := os.Stat(file); err == nil && lockBeside(file) == path && !os.SameFile(info, own) {
				return file, lock
			}
		}
	}
	return "", lockFile{}
}

func (st Store) twinProblem(twin string) problem.Problem {
	return st.Cluster.Problem("name",
		fmt.Sprintf("is also the name in %s, so both would have one CA and one output directory", twin),
		"give each cluster a name of its own; if this file replaces that one, delete that one and rename its lock file")
}

// checkNoTwin refuses a copy of a cluster file, unless it has secrets of its own. s is nil if it has none yet.
func (st Store) checkNoTwin(own lockFile, s *Secrets) error {
	if own.exists() && (own.File == "" || own.File == filepath.Base(st.home())) {
		return nil
	}
	twin, lock := st.twin()
	if twin == "" || st.File != "" && (s == nil || !lock.belongsTo(s)) {
		return nil
	}
	return st.twinProblem(twin)
}

// TwinWarnings are for two files that each have a lock file for the same secrets. Both clusters may run.
func (st Store) TwinWarnings(s *Secrets) (warnings problem.List) {
	if twin, lock := st.twin(); twin != "" && lock.belongsTo(s) {
		warning := st.twinProblem(twin)
		warning.Msg = fmt.Sprintf("is also the name in %s, so the clients of each have access to both", twin)
		warning.Hint = "move one cluster, with a copy of the secrets, to a directory of its own, and rotate the CA of each"
		warnings.Add(warning)
	}
	return warnings
}
