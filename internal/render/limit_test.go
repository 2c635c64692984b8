package render

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/metadata"
)

// A filler adds n random characters to a cluster, whose files go into dir, and returns its line of the cluster file.
type filler func(t *testing.T, dir string, n int) string

func keyFiller(_ *testing.T, _ string, n int) string {
	return "sshKeys: [" + clustertest.SSHKey + " x" + noise(n) + "]\n"
}

func butaneFiller(t *testing.T, dir string, n int) string {
	writeFile(t, filepath.Join(dir, "fill.bu"),
		"storage: {files: [{path: /var/fill, contents: {inline: x"+noise(n)+"}}]}\n")
	return "butane: [fill.bu]\n"
}

// filled has embedded keys, which leave the least room, unless the text asks for push.
func filled(t *testing.T, text string, fill filler, n int) *spec.Cluster {
	dir := t.TempDir()
	return must.Get(spec.Parse(filepath.Join(dir, "c.yaml"), []byte(clustertest.Embedded(text+fill(t, dir, n)))))
}

// soon is a time at which the certificates from testca are valid.
var soon = time.Now().Add(time.Hour)

func ownCA(ca *testca.Files) string {
	return fmt.Sprintf("certs: {ca: {cert: %q, key: %q}}\n", ca.Cert, ca.Key)
}

// checkRotation takes s through a rotation to the CA that c names, or a generated
// one, and a renewal in each phase. The user-data must fit, and the scripts stay as they are.
func checkRotation(t *testing.T, c *spec.Cluster, s *secrets.Secrets) *secrets.Secrets {
	t.Helper()
	before := delivered(New(c, s))
	for step := range 3 {
		s = must.Get(s.Rotated(c, soon))
		for range 2 {
			r := New(c, s)
			configs, err := r.Member(c.Members[0])
			if err != nil || len(configs.Ignition) > r.platform.UserDataLimit {
				t.Fatalf("step %d: %d bytes: %v", step+1, len(configs.Ignition), err)
			}
			if !maps.Equal(before, delivered(r)) {
				t.Fatalf("step %d changes more than keys and certificates", step+1)
			}
			must.Succeed(t, s.Renew(c.Certs.Validity, soon))
		}
	}
	return s
}

// lastFill is the largest n for which holds is true of the filled cluster.
func lastFill(t *testing.T, text string, fill filler, holds func(*spec.Cluster) bool) int {
	t.Helper()
	n := sort.Search(1<<16, func(n int) bool { return !holds(filled(t, text, fill, n)) }) - 1
	if n < 0 {
		t.Fatal("not even the empty cluster will do")
	}
	return n
}

func TestAConfigAtTheLimitFitsThroughARotation(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{Key: testca.PKCS1})
	other := testca.Make(t, dir, "next", testca.Request{Key: testca.PKCS1})
	intermediate := testca.Make(t, dir, "intermediate", testca.Request{Key: testca.PKCS8, Issuer: root})
	writeFile(t, intermediate.Cert, string(testca.Read(t, intermediate.Cert, root.Cert)))
	var names []string
	for i := range 60 {
		names = append(names, fmt.Sprintf("etcd-client-%d.apps.example.com", i*37))
	}
	for name, test := range map[string]struct{ from, to string }{
		"generated": {},
		"generated, many names": {
			"certs: {extraNames: [" + strings.Join(names, ", ") + "]}\n",
			"certs: {extraNames: [" + strings.Join(names, ", ") + "]}\n",
		},
		"from a small CA":         {ownCA(testca.Make(t, dir, "a", testca.Request{})), ""},
		"from RSA":                {ownCA(root), ""},
		"from an intermediate":    {ownCA(intermediate), ""},
		"from RSA to RSA":         {ownCA(root), ownCA(other)},
		"generated, intermediate": {"", ownCA(intermediate)},
	} {
		for kind, fill := range map[string]filler{"key": keyFiller, "Butane": butaneFiller} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				head := demo + "platform: aws\n" + clustertest.Numbered(3)
				s := must.Get(secrets.New(filled(t, head+test.from, fill, 0), soon))
				// A CA of the user's is known from the first step on, which is tried before it is stored.
				judged := s
				if strings.Contains(test.to, "ca:") {
					judged = must.Get(s.Rotated(filled(t, head+test.to, fill, 0), soon))
				}
				n := lastFill(t, head+test.to, fill, func(c *spec.Cluster) bool {
					_, err := New(c, judged).Member(c.Members[0])
					return err == nil
				})
				c := filled(t, head+test.to, fill, n)
				checkUserData(t, New(c, s), member.FCOSBinDir+"/etcd-member", member.EtcdEnv)
				s = checkRotation(t, c, s)
				c.Certs.CA = nil
				checkRotation(t, c, s)
			})
		}
	}
}

func TestScriptsLoseTheirCommentsAndNamesOnlyForWantOfRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	head := demo + "platform: digitalocean\n" + clustertest.Numbered(1)
	s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
	formOf := func(c *spec.Cluster) form {
		_, f, _ := New(c, s).machine(c.Members[0], false)
		return f
	}
	for _, f := range []form{commented, stripped} {
		n := lastFill(t, head, keyFiller, func(c *spec.Cluster) bool { return formOf(c) <= f })
		for next := range 2 {
			c := filled(t, head, keyFiller, n+next)
			if formOf(c) != f+form(next) || next == 0 && len(checkUserData(t, New(c, s))) < 52<<10 {
				t.Errorf("form %d ends at %d characters, with much room left", f, n)
			}
			checkUserData(t, New(c, s))
			checkRotation(t, c, s)
		}
	}
}

func TestAUsersButaneMeansTheSamePacked(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	const mine = `ignition:
  timeouts: {http_total: 7}
  proxy: {https_proxy: "https://proxy.test"}
  security: {tls: {certificate_authorities: [{source: "https://ca.test/ca.pem"}]}}
  config: {merge: [{inline: '{"ignition":{"version":"3.4.0"},"passwd":{"users":[{"name":"nested"}]}}'}]}
kernel_arguments: {should_exist: [a=b]}
passwd: {users: [{name: core, ssh_authorized_keys: [theirs]}]}
systemd: {units: [{name: etcd-member.service, dropins: [{name: a.conf, contents: "[Service]\nNice=1\n"}]}]}
`
	path := filepath.Join(t.TempDir(), "mine.bu")
	writeFile(t, path, mine)
	head := demo + fmt.Sprintf("platform: digitalocean\ncerts: {delivery: push}\nbutane: [%q]\n", path) +
		clustertest.Numbered(1)
	s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
	full := lastFill(t, head, keyFiller, func(c *spec.Cluster) bool {
		configs, err := New(c, s).Member(c.Members[0])
		return err == nil && !hasPlaceholder(configs)
	})
	repetitive := func(*testing.T, string, int) string {
		return "sshKeys: [" + clustertest.SSHKey + " " + strings.Repeat("x", full) + "]\n"
	}
	for form, fill := range map[string]filler{"replace": repetitive, "merge": keyFiller} {
		// checkUserData compares it with what Butane makes of the .bu.
		ign := checkUserData(t, New(filled(t, head, fill, full), s))
		config := installed(t, ign)
		if !isPacked(ign) || !strings.HasPrefix(string(ign), `{"ignition":{"config":{"`+form) ||
			*config.Ignition.Timeouts.HTTPTotal != 7 ||
			len(config.KernelArguments.ShouldExist) != 1 || len(config.Passwd.Users) != 2 {
			t.Errorf("%s: the config starts %.40s, and has %+v", form, ign, config.Ignition)
		}
	}
}

func hasPlaceholder(configs Configs) bool {
	return strings.Contains(string(configs.Butane), "this is the placeholder")
}

func TestWithPushTheMemberScriptIsTheLastToGo(t *testing.T) {
	head := demo + "platform: aws\ncerts: {delivery: push}\n" + clustertest.Numbered(1)
	s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
	n := lastFill(t, head, keyFiller, func(c *spec.Cluster) bool {
		configs, err := New(c, s).Member(c.Members[0])
		return err == nil && !hasPlaceholder(configs)
	})
	whole := New(filled(t, head, keyFiller, n), s)
	if size := len(checkUserData(t, whole)); size < 16<<10-50 {
		t.Errorf("the script goes when the config has only %d bytes", size)
	}
	c := filled(t, head, keyFiller, n+4000)
	configs := must.Get(New(c, s).Member(c.Members[0]))
	checkStrict(t, configs.Butane, configs.Ignition)
	if !hasPlaceholder(configs) || len(configs.Ignition) > 16<<10 || !maps.Equal(delivered(New(c, s)), delivered(whole)) {
		t.Errorf("want the placeholder in %d bytes of user-data, and the whole script from apply", len(configs.Ignition))
	}
}

func TestCodeThatAFirstBootCanDoWithoutIsTheLastToGo(t *testing.T) {
	netlab.Need(t, "bash")
	head := demo + "platform: openstack\n" + clustertest.Numbered(1)
	for fill, hasAll := range map[int]bool{30_000: true, release1Fills["openstack"][0]: false} {
		c := filled(t, head, keyFiller, fill)
		r := New(c, must.Get(secrets.New(c, soon)))
		files := installed(t, must.Get(r.Member(c.Members[0])).Ignition).Storage.Files
		for name, program := range map[string]string{"etcd-metadata": "nmcli", "etcd-member": "ionice"} {
			script := member.FCOSBinDir + "/" + name
			atBoot := *files[slices.IndexFunc(files, func(f types.File) bool { return f.Path == script })].Contents.Source
			if strings.Contains(atBoot, program) != hasAll || !strings.Contains(delivered(r)[script], program) ||
				exec.Command("bash", "-nc", atBoot).Run() != nil {
				t.Errorf("with %d characters %s is:\n%s", fill, name, atBoot)
			}
		}
	}
}

func TestWhatFittedInAnEarlierReleaseStillFits(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	kinds := release1Kinds(t)
	for _, platform := range metadata.Names() {
		if p, _ := metadata.Lookup(platform); p.UserDataLimit == 0 {
			continue
		}
		for i, kind := range kinds {
			n := max(release1Fills[platform][i], release2Fills[platform][kind.name])
			if n == 0 {
				continue
			}
			t.Run(platform+"/"+kind.name, func(t *testing.T) {
				t.Parallel()
				c := filled(t, demo+"platform: "+platform+"\n"+kind.text, kind.fill, n)
				s := must.Get(secrets.New(c, soon))
				c.Certs.CA = nil
				for _, s := range []*secrets.Secrets{s, must.Get(s.Rotated(c, soon))} {
					configs, err := New(c, s).Member(c.Members[0])
					must.Succeed(t, err)
					// Without a list, an etcd that is told of one refuses everyone.
					bu := string(configs.Butane)
					if strings.Contains(bu, "CRL_FILE") && !strings.Contains(bu, "base64 -d <<<MC") && !hasPlaceholder(configs) {
						t.Error("etcd would read a revocation list that nothing writes")
					}
				}
			})
		}
	}
}

type release1Kind struct {
	name, text string
	fill       filler
}

func release1Kinds(t *testing.T) []release1Kind {
	dir := t.TempDir()
	rsa := testca.Make(t, dir, "x", testca.Request{Key: "genrsa 4096"})
	// A company's intermediate, whose policies and addresses the extension stands for.
	large := testca.Make(t, dir, strings.Repeat("Example Company ", 3)+"CA", testca.Request{
		Key: "pkey -in " + rsa.Key, Issuer: rsa, Extensions: []string{fmt.Sprintf("1.2.3.4=DER:%x", noise(800))},
	})
	one, push := clustertest.Numbered(1), "certs: {delivery: push}\n"
	return []release1Kind{
		{"key", one, keyFiller},
		{"Butane", one, butaneFiller},
		{"seven on Flatcar", "os: flatcar\nbackups: {every: 1h}\n" + clustertest.Numbered(7), butaneFiller},
		{"RSA CA", ownCA(rsa) + one, keyFiller},
		{"push and a key", push + one, keyFiller},
		{"push and Butane", push + one, butaneFiller},
		{"large CA", ownCA(large) + one, keyFiller},
	}
}

// release1Fills is, for each of release1Kinds, the most random characters with which
// release 1's binary rendered it. Zero means that it had no room at all.
var release1Fills = map[string][]int{
	"aws":          {3426, 3089, 1778, 975, 6452, 6176, 0},
	"gcp":          {249270, 246836, 245555, 246788, 252268, 249933, 245486},
	"azure":        {52660, 51872, 50576, 50196, 55664, 54968, 48881},
	"digitalocean": {51126, 50350, 49064, 48652, 54124, 53439, 47334},
	"hetzner":      {20027, 19524, 18222, 17577, 23036, 22615, 16254},
	"openstack":    {35623, 34979, 33663, 33141, 38617, 38066, 31825},
	"akamai":       {1771, 1420, 189, 0, 4772, 4506, 0},
	"oracle":       {9433, 9053, 7746, 6965, 12436, 12138, 5656},
}

// release2Fills is the same for release 2, on the platforms with the least room.
var release2Fills = map[string]map[string]int{
	"aws": {
		"key": 3996, "Butane": 3748, "seven on Flatcar": 3033, "RSA CA": 1385,
		"push and a key": 11350, "push and Butane": 11081, "large CA": 16,
	},
	"akamai": {
		"key": 2396, "Butane": 2151, "seven on Flatcar": 1431, "push and a key": 9642,
		"push and Butane": 9378,
	},
}


func TestTheDefaultAgentTakesNoRoomFromTheUser(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	for _, system := range []string{"fcos", "flatcar"} {
		head := demo + "platform: aws\nos: " + system + "\ncerts: {delivery: push}\n" + clustertest.Numbered(3)
		s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
		room := func(text string) int {
			return lastFill(t, text, keyFiller, func(c *spec.Cluster) bool {
				_, err := New(c, s).Member(c.Members[0])
				return err == nil
			})
		}
		if with, without := room(head), room(head+"updates: {strategy: staggered}\n"); with < without {
			t.Errorf("on %s there is room for %d characters with the agent, and for %d without it", system, with, without)
		}
	}
}
