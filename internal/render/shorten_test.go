package render

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/metadata"
	"github.com/etcdgen/etcdgen/templates"
)

func TestAShortenedScriptDoesTheSame(t *testing.T) {
	netlab.Need(t, "bash")
	const script = `#!/bin/bash
set -u
say_goodbye() { echo "the address is $address"; }
say_hello() { echo hello \
there; }
echo "$(say_hello)"
late=later
readonly constant=fixed
callee() { local own=inner; echo "$own $lent $constant"; }
caller() {
	local own=outer lent=borrowed
	callee
	echo "$own"
}
shadow() {
	echo "$late"
	local late=early
	case $late in
	e*)
		sleep 0 &
		echo "$late"
		;;
	*) echo never ;;
	esac
}
caller
shadow
trap 'say_goodbye; echo $late' EXIT
address=abcdef length=2 method=say_goodbye
declare -A names=([key]=value)
read -r first rest <<<"1 2 3"
mapfile -t lines <<<"$rest"
for ((count = first; count < length + 1; count++)); do
	for word in "${lines[@]}"; do
		echo "${address:count:1+length} ${address:$length} $word ${lines[count - count]} $(((count + 1) * -length))"
	done
done
export exported=1
printf -v printed %s "${names[key]}"
once=2 printenv once exported
echo "$printed $inherited address" '$address'
"$method"
`
	run := func(script string) string {
		cmd := exec.Command("bash", "-c", script)
		cmd.Env = append(cmd.Environ(), "inherited=3")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s\n%s", err, out, script)
		}
		return string(out)
	}
	short := shorten(script)
	if got, want := run(short), run(script); got != want {
		t.Errorf("got\n%s\nwant\n%s\nfrom\n%s", got, want, short)
	}
	for _, name := range []string{"say_hello", "length", "lines", "address="} {
		if strings.Contains(short, name) {
			t.Errorf("%s is left in\n%s", name, short)
		}
	}
}

func TestEveryScriptThatACloudGetsCanBeShortened(t *testing.T) {
	netlab.Need(t, "bash")
	scripts := []string{
		templates.Read("scripts/etcd-member"), templates.Read("scripts/etcd-disk"), templates.Read("scripts/etcd-backup"),
	}
	for _, name := range metadata.Names() {
		platform, _ := metadata.Lookup(name)
		scripts = append(scripts, platform.Script())
	}
	for _, script := range scripts {
		short := shorten(strip(script, "\t"))
		if out, err := exec.Command("bash", "-nc", short).CombinedOutput(); err != nil || !strings.HasPrefix(short, "#!/") {
			t.Errorf("%v: %s\n%s", err, out, short)
		}
		if lines := minify(strip(script, "\t")); canonical(joinLines(lines)) != canonical(lines) {
			t.Errorf("joining the lines changes the script:\n%s", joinLines(lines))
		}
		// These would name a variable in a way that shorten does not follow.
		for _, construct := range []string{"local -n", "declare -n", "declare -x", "local -x", "[[ -v ", "set -a", "let "} {
			if strings.Contains(strip(script, "\t"), "\n"+construct) {
				t.Errorf("a script has %q", construct)
			}
		}
	}
}

// canonical is a script as bash itself prints it.
func canonical(script string) string {
	return string(must.Get(exec.Command("bash", "-c", "script() {\n"+script+"\n}\ndeclare -f script").Output()))
}
