package awsprofile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const keys = "aws_access_key_id = AKID\naws_secret_access_key = hunter2\n"

func written(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAProfileIsNeverReadAsAnother(t *testing.T) {
	const role = "role_arn = arn:aws:iam::111122223333:role/backups\nsource_profile = person\n"
	for _, c := range []struct{ text, profile, want string }{
		{"[default]\n" + role + "[person]\n" + keys, "", "role_arn, which is not supported"},
		{"[default]\n" + role + keys, "", "role_arn"},
		{"[backups]\n" + role + "[default]\n" + keys, "backups", "role_arn"},
		{"[backups]\n" + role + "[person]\n" + keys, "", "several profiles"},
		{"[default]\ncredential_process = vault hunter2\n[person]\n" + keys, "", "credential_process"},
		{"[default]\nsso_session = work\n[person]\n" + keys, "", "sso_session"},
		{"[backups]\n" + role + "[default]\n" + keys, "", "<nil>"},
		{"[default]\nregion = eu-west-1\n[person]\n" + keys, "", "<nil>"},
	} {
		_, err := Read(written(t, c.text), c.profile)
		if said := fmt.Sprint(err); !strings.Contains(said, c.want) || strings.Contains(said, "hunter2") {
			t.Errorf("the profile %q of\n%s gives %s, want %s", c.profile, c.text, said, c.want)
		}
	}
	config := written(t, "[default]\nregion = eu-west-1\n[profile backups]\n"+role)
	if CheckConfig(config, "backups") == nil {
		t.Error("a role in the config file is passed over")
	}
	must.Succeed(t, CheckConfig(config, ""), CheckConfig(config+".missing", "backups"))
}

func TestAProfileWithADotTakesNothingFromAnother(t *testing.T) {
	for _, other := range []string{"aws_session_token = token\n", "role_arn = arn:aws:iam::111122223333:role/admin\n"} {
		got, err := Read(written(t, "[prod]\n"+keys+other+"[prod.backups]\n"+keys), "prod.backups")
		if err != nil || got != (Credentials{AccessKey: "AKID", SecretKey: "hunter2"}) {
			t.Errorf("beside %q it is %+v, %v", other, got, err)
		}
	}
}
