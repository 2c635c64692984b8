package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func withLoginFile(t *testing.T, image, file string) (*Cluster, error) {
	t.Helper()
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "auth.json"), []byte(file), 0o600))
	text := head + members + "etcd: {image: '" + image + ":v3.6.17', pull: {auth: auth.json}}"
	return Parse(filepath.Join(dir, "c.yaml"), []byte(reachable(text)))
}

func TestMembersGetOnlyTheLoginForTheirImage(t *testing.T) {
	const file = "\ufeff" + `{"credsStore": "", "auths": {
		"r.test": {"auth": "registry"}, "r.test/team": {"auth": "team"}, "r.test/tea": {"auth": "other"},
		"https://r.test:5000/v2/": {"auth": "port"}, "https://index.docker.io/v1/": {"auth": "hub"}}}`
	for image, want := range map[string]string{
		"r.test/etcd":      `"r.test":{"auth":"registry"}`,
		"r.test/team/etcd": `"r.test":{"auth":"team"}`,
		"r.test:5000/etcd": `"r.test:5000":{"auth":"port"}`,
		"someone/etcd":     `"https://index.docker.io/v1/":{"auth":"hub"}`,
	} {
		if got := must.Get(must.Get(withLoginFile(t, image, file)).RegistryLogin()); got != `{"auths":{`+want+"}}\n" {
			t.Errorf("%s gets %s", image, got)
		}
	}
}

func TestAnUnusableLoginIsRefusedAndNotRepeated(t *testing.T) {
	for file, want := range map[string]string{
		`{"auths": {"other.test": {"auth": "hunter2"}}}`:     "has no login for r.test",
		`{"auths": {"r.test": {}}, "credsStore": "desktop"}`: "credential helper",
		`{"auths": {"r.test": {"auth": hunter2}}}`:           "is not the JSON",
		"user:hunter2": "is not the JSON",
	} {
		_, err := withLoginFile(t, "r.test/etcd", file)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", file, err)
		}
	}
}

func TestPullSettingsThatCannotWork(t *testing.T) {
	digest := "image: 'r.test/etcd:v3.6.17@sha256:" + strings.Repeat("a", 64) + "', "
	for settings, want := range map[string]string{
		"pull: {proxy: 'proxy.test:3128'}":                "is not the URL of a proxy",
		"pull: {proxy: 'http://me:hunter2@proxy.test/x'}": "is not the URL of a proxy",
		"pull: {proxy: 'http://p.test', archive: e.tar}":  "takes the place of a pull",
		digest + "pull: {archive: e.tar}":                 "names by digest",
	} {
		problems := problemsOf(t, head+members+"etcd: {"+settings+"}")
		if wantEach(t, problems, want); strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("the password is repeated: %v", problems)
		}
	}
}

func TestAMissingLoginStopsOnlyWhatNeedsIt(t *testing.T) {
	c := must.Get(Parse("c.yaml", []byte(reachable(head+members+"etcd: {pull: {auth: absent.json}}"))))
	if _, err := c.RegistryLogin(); err == nil || !strings.Contains(c.Warnings.Error(), "absent.json does not exist") {
		t.Errorf("got %v and the warnings %v", err, c.Warnings)
	}
}
