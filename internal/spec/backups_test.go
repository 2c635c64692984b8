package spec

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	oneOnAWS  = head + "platform: aws\nmembers: [{name: a}]\n"
	recipient = "age1ugk2scq65eyup2d2k73hfxrttn2uas45at37khp8x7lqzvm2h5nsuvnxja"
)

func TestBackupsThatCannotWorkAreRefused(t *testing.T) {
	const plain = "to: s3://bucket, encryptTo: [], "
	for fields, want := range map[string]string{
		"to: s3://bucket":                                    "backups.encryptTo: is needed",
		"to: s3://bucket, encryptTo: ":                       "backups.encryptTo: is needed",
		"to: s3://bucket, encryptTo: [nobody]":               "is not an age recipient",
		"to: /srv/backups, encryptTo: []":                    "is not of the form s3://bucket/prefix",
		"to: 's3://id:hunter2@bucket', encryptTo: []":        "is not of the form s3://bucket/prefix",
		"to: s3://bucket/a/../b, encryptTo: []":              "is not of the form s3://bucket/prefix",
		plain + "changes: 500ms":                             "is less than a second",
		plain + "changes: 0s":                                "is less than a second",
		plain + "s3: {endpoint: 'https://s3.test/bucket'}":   "the bucket goes in backups.to",
		plain + "s3: {endpoint: 'https://a:hunter2@s.test'}": "with no login",
		"keep: 0": "there would be no backup at all",
		plain + "s3: {proxy: 'http://a:hunter2@p.test'}":                    "is not the URL of a proxy",
		plain + "s3: {endpoint: '10.0.0.1:9000', addressing: virtual-host}": "that is an address",
		plain + "s3: {ca: nowhere.crt}":                                     "cannot read",
		plain + "s3: {ca: backups_test.go}":                                 "has no certificate",
		plain + "s3: {credentials: backups_test.go}":                        "cannot use",
	} {
		problems := problemsOf(t, oneOnAWS+"backups: {"+fields+"}")
		if wantEach(t, problems, want); strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("the error repeats a login: %v", problems)
		}
	}
}

func TestSpellingsOfTheSameBackups(t *testing.T) {
	want := settings.Uploads{
		Cluster: must.Get(Parse("c.yaml", []byte(oneOnAWS))).Name, UsesRole: true, Recipients: []string{recipient},
		Store: target.Store{URL: "s3://bucket/Etcd/prod", Endpoint: "https://s3.test"}, Every: 6 * time.Hour, Retain: 30 * day,
	}
	for _, text := range []string{
		"backups: {to: s3://bucket/Etcd/prod, s3: {endpoint: 'https://s3.test'}, changes: off, encryptTo: " + recipient + "}",
		"backups: {to: S3://bucket/Etcd/prod/, s3: {endpoint: S3.test/}, changes: false}\ncerts: {encryptTo: [" + recipient + "]}",
	} {
		c := must.Get(Parse("c.yaml", []byte(oneOnAWS+text)))
		if got := c.AgentSettings().Backups; !reflect.DeepEqual(got, want) || len(c.Warnings) > 1 {
			t.Errorf("%s gives %+v, with %v", text, got, c.Warnings)
		}
	}
}

func TestTheWayToTheStoreReachesTheAgents(t *testing.T) {
	c := must.Get(Parse("c.yaml", []byte(oneOnAWS+"backups: {to: s3://bucket, keep: 0, encryptTo: [], "+
		"s3: {addressing: virtual-host, proxy: 'http://Proxy.test:3128/'}}")))
	want := target.Store{URL: "s3://bucket", Addressing: target.VirtualHost, Proxy: "http://proxy.test:3128"}
	if got := c.AgentSettings().Backups.Store; got != want || c.KeepsSnapshots() {
		t.Errorf("the agents get %+v, and the members keep %d snapshots", got, c.Backups.Keep)
	}
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	want := awsprofile.Credentials{AccessKey: "AKID", SecretKey: `hunter2/+=#;\`}
	clean := want.File()
	read := func(text string) (awsprofile.Credentials, error) {
		path := filepath.Join(t.TempDir(), "credentials")
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
		return awsprofile.Read(path, "")
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"Windows":         "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":      must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"another profile": strings.Replace(clean, "default", "vultr", 1),
		"among others":    "[other]\naws_access_key_id=x\n# mine\n" + clean,
		"no profile":      "AWS_ACCESS_KEY_ID=AKID # mine\nAWS_SECRET_ACCESS_KEY=" + want.SecretKey,
	} {
		if got, err := read(text); got != want {
			t.Errorf("%s: other credentials, and the error %v", name, err)
		}
	}
	for _, text := range []string{
		"", "AKID,hunter2", "[default]\naws_access_key_id = hunter2", "[a]\naws_access_key_id=x\n[b]\naws_access_key_id=y",
		"aws_access_key_id = AKID\naws_secret_access_key = hunter2 and more",
	} {
		if _, err := read(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}

func TestTheAgentsSettingsOfFormat3AreRead(t *testing.T) {
	stored := must.Get(os.ReadFile("../../testdata/format-3/settings.json"))
	got := must.Get(settings.Parse(stored))
	if b := got.Backups; got.Text() != string(stored) || b.Changes != time.Second || !b.NeedsCredentials() ||
		!slices.ContainsFunc(b.Recipients, func(r string) bool { return strings.HasPrefix(r, "age1") }) {
		t.Errorf("they are read as %+v", got)
	}
}
