package architecture

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// sharedPaths are those that both Go and the members' scripts or units spell.
var sharedPaths = []string{
	member.EtcdEnv, member.ClusterEnv, member.MetadataEnv, member.InstallerEnv,
	member.ListenEnv, path.Dir(member.ListenEnv),
	member.TLSDir, member.CACert, member.PeerCert, member.PeerKey,
	member.DataDir, member.EtcdData, member.StateDir, member.HoldFile, member.LiveTLSDir,
	member.ProxyEnv, member.RegistryLogin, member.ImageDir, member.AgentProgram, member.RevocationList, member.AgentSpool,
	member.UndoDir, member.ActionsFile, member.PauseFile,
}

// otherPaths are those that the scripts may spell: Go's, and the scripts' own.
var otherPaths = []string{
	member.InstalledEnv, member.ServerCert, member.ServerKey, member.RecordFile,
	member.DataDir + "/backups", member.StateDir + "/ssh", member.StateDir + "/unfinished",
	member.StateDir + "/backups", member.StateDir + "/crl", member.StateDir + "/address",
	member.StateDir + "/etcd.env", member.StateDir + "/etcd.env.new", member.LiveTLSDir + "/revoked.der",
}

// openDirs are the directories whose contents etcd or a script names for itself.
var openDirs = []string{member.EtcdData, member.DataDir + "/backups", member.StateDir + "/ssh"}

var (
	memberPath = regexp.MustCompile(`(/etc/etcd|/var/lib/etcd|/run/metadata)[\w./-]*`)
	assignment = regexp.MustCompile(`(?m)^(?:readonly )?(\w+)=([/$][\w./-]+)$`)
	variable   = regexp.MustCompile(`\$(\w+|\{\w+\})`)
)

// memberSources maps each script and unit to its text. The parts of one script are joined, as they share variables.
func memberSources(t *testing.T) map[string]string {
	sources, tree := map[string]string{}, os.DirFS(clustertest.Root())
	for _, pattern := range []string{"templates/*/*", "metadata/*/*.sh"} {
		for _, file := range must.Get(fs.Glob(tree, pattern)) {
			name := file
			if path.Ext(file) == ".sh" {
				name = path.Dir(file)
			}
			text, err := fs.ReadFile(tree, file)
			must.Succeed(t, err)
			sources[name] += string(text)
		}
	}
	return sources
}

// expandPaths replaces the variables that a script sets to a path at its top level.
func expandPaths(script string) string {
	values := map[string]string{}
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(use string) string {
			if value, ok := values[strings.Trim(use, "${}")]; ok {
				return value
			}
			return use
		})
	}
	for _, match := range assignment.FindAllStringSubmatch(script, -1) {
		values[match[1]] = expand(match[2])
	}
	return expand(script)
}

func TestScriptsAndUnitsSpellPathsAsPackageMemberDoes(t *testing.T) {
	known, seen := slices.Concat(sharedPaths, otherPaths), map[string]bool{}
	for name, text := range memberSources(t) {
		for _, spelled := range memberPath.FindAllString(expandPaths(text), -1) {
			spelled = strings.TrimRight(spelled, "./")
			seen[spelled] = true
			inside := slices.ContainsFunc(openDirs, func(dir string) bool { return strings.HasPrefix(spelled, dir+"/") })
			if !inside && !slices.Contains(known, strings.TrimSuffix(spelled, ".new")) {
				t.Errorf("%s spells %s; correct it, or add it to this test's lists", name, spelled)
			}
		}
	}
	for _, shared := range sharedPaths {
		if !seen[shared] {
			t.Errorf("no script or unit spells %s", shared)
		}
	}
}
