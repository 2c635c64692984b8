package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func inline(path, text string) string {
	return fmt.Sprintf("{path: %s, contents: {inline: %q}}", path, text)
}

func fetched(path string) string {
	return "{path: " + path + `, contents: {source: "https://a.example/"}}`
}

func storage(files ...string) string {
	return "storage:\n  files: [" + strings.Join(files, ", ") + "]\n"
}

func service(lines string) string {
	return fmt.Sprintf("systemd: {units: [{name: site.service, contents: %q}]}\n", "[Service]\n"+lines)
}

func link(path, target string) string {
	return "  links: [{path: " + path + ", target: " + target + "}]\n"
}

// linkedService is a unit whose file is elsewhere, beside these other files.
func linkedService(lines string, files ...string) string {
	return storage(append(files, inline("/etc/units/site.service", "[Service]\n"+lines))...) +
		link(member.UnitDir+"site.service", "/etc/units/site.service")
}

func TestWhatDependsOnAReinstallWaitsForIt(t *testing.T) {
	linked := func(file, target string) string {
		return withButane(t, storage(fetched(file))+"  links: [{path: /etc/extensions/docker.raw, target: "+target+"}]")
	}
	hardLinked := func(text string) string {
		return withButane(t, storage(inline("/etc/a", text))+"  links: [{path: /etc/b, target: /etc/a, hard: true}]")
	}
	checkPlans(t, map[string]planCase{
		"a link to a new download": {
			from: linked("/opt/1.raw", "/opt/1.raw"), to: linked("/opt/2.raw", "/opt/2.raw"), note: "keeps /opt/1.raw",
		},
		"a relative one, to its directory": {
			from: linked("/opt/1/a", "../../var/opt/1"), to: linked("/opt/2/a", "../../var/opt/2"), note: "docker.raw only with its reinstall",
		},
		"the old script of a unit whose new one waits": {
			from: withButane(t, storage(inline("/etc/old", "x"))+service("ExecStart=/etc/old")), note: "keeps /etc/old",
			to: withButane(t, storage("{path: /etc/new, user: {name: visitor}, contents: {inline: x}}")+service("ExecStart=/etc/new")+
				"passwd: {users: [{name: visitor}]}"),
		},
		"a linked unit that names a new download": {
			from: withButane(t, linkedService("ExecStart=/etc/old", inline("/etc/old", "x"))), note: "keeps /etc/old",
			to: withButane(t, linkedService("ExecStart=/etc/new", fetched("/etc/new"))),
		},
		"a file that has a hard link": {from: hardLinked("old"), to: hardLinked("new"), note: "needs a reinstall"},
		"unless it is as it was":      {from: hardLinked("old"), to: hardLinked("old")},
	})
}

func TestARevertDoesNotBringADownloadBack(t *testing.T) {
	downloads := withButane(t, storage(fetched("/opt/tool")))
	for name, edit := range map[string]string{"deleted": config(3), "replaced": withButane(t, storage(inline("/opt/tool", "x")))} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, downloads)
			files := &w.machines["m1"].Files
			files.Found["/opt/tool"] = member.Found{Kind: member.File, SHA256: "fetched"}
			for _, c := range must.Get(w.plan(edit, Options{})).Nodes[0].Update(w.report).Files.Changes {
				if files.Found[c.Path] = (member.Found{Kind: c.Kind, SHA256: c.SHA256}); c.Path == member.WrittenFile {
					files.Record = must.Get(member.ParseWritten(c.Path, c.Text()))
				}
			}
			if files.Found["/opt/tool"].SHA256 == "fetched" {
				t.Fatal("the download is still there")
			}
			if got := must.Get(w.plan(downloads, Options{})).Summary().Reinstalls; len(got) != 1 || got[0].Member != "m1" {
				t.Errorf("only m1 lacks the download, and the reinstalls are %v", got)
			}
		})
	}
}

func TestAChangedFileReachesItsReader(t *testing.T) {
	edit := func(path, rest, want, note string, more ...string) planCase {
		version := func(text string) string { return withButane(t, fmt.Sprintf(rest, inline(path, text)), more...) }
		return planCase{from: version("old"), to: version("new"), want: want, note: note}
	}
	const quadlets, restarts = member.QuadletDir, "restart site.service"
	checkPlans(t, map[string]planCase{
		"a token key with a relative path": edit(member.DataDir+"/jwt.key", storage("%s"), rolling, "",
			`etcd: {options: {auth-token: "jwt,priv-key=jwt.key,sign-method=HS256"}}`),
		"beside a quadlet": edit(quadlets+"pod.yaml", storage("%s", inline(quadlets+"site.kube", "[Kube]\nYaml=pod.yaml")), quiet, restarts),
		"in a unit's working directory": edit("/opt/site/main.py",
			storage("%s")+service("ExecStart=python3 main.py\nWorkingDirectory=/opt/site"), quiet, restarts),
		"in a directory that a quadlet mounts": edit("/etc/site/rules/a.yml",
			storage("%s", inline(quadlets+"site.container", "[Container]\nVolume=/etc/site/:/conf:Z")), quiet, restarts),
		"named with a specifier":   edit("/etc/site/a.env", storage("%s")+service("EnvironmentFile=/etc/site/%%i.env"), quiet, restarts),
		"before a line break":      edit("/etc/a.yml", storage("%s")+service("ExecStart=site -c /etc/a.yml\\\n -v"), quiet, restarts),
		"in a command for a shell": edit("/etc/token", storage("%s")+service("ExecStart=sh -c 'site $(</etc/token)'"), quiet, restarts),
		"named in a linked unit":   edit("/etc/site.env", linkedService("EnvironmentFile=/etc/site.env", "%s"), quiet, restarts),
		"in a linked directory of etcd's drop-ins": edit("/etc/site.env", storage("%s", inline("/etc/more/a.conf", "EnvironmentFile=/etc/site.env"))+
			link(member.UnitDir+"etcd-member.service.d", "/etc/more"), rolling, ""),
		"in a drop-in that is appended to": edit("/etc/site.env",
			storage("%s", "{path: "+member.UnitDir+"site.service.d/a.conf, append: [{inline: EnvironmentFile=/etc/site.env}]}"), quiet, restarts),
		"a drop-in for all containers": edit(quadlets+"container.d/a.conf", storage("%s", inline(quadlets+"site.container", "x")), quiet, restarts),
		"a drop-in for a prefix": edit(member.UnitDir+"site-.service.d/a.conf",
			storage("%s", inline(quadlets+"site-a.container", "x")), quiet, "restart site-a.service"),
		"a quadlet that names its unit": edit("/etc/site.env",
			storage("%s", inline(quadlets+"a.container", "[Container]\nServiceName=site\nEnvironmentFile=/etc/site.env")), quiet, restarts),
	})
}

func TestOnlyAQuadletThatStaysMustMakeItsUnit(t *testing.T) {
	quadlet := func(text string) string { return withButane(t, storage(inline(member.QuadletDir+"a.container", text))) }
	for to, want := range map[string][]member.UnitChange{
		quadlet("Image=new"):     {{Name: "a.service", HasQuadlet: true}},
		quadlet("ServiceName=b"): {{Name: "a.service"}, {Name: "b.service", HasQuadlet: true}},
		config(3):                {{Name: "a.service"}},
	} {
		if got := must.Get(installed(t, quadlet("Image=old")).plan(to, Options{})).Steps[0].Update.Units; !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestTheUnitsOfANewQuadlet(t *testing.T) {
	const dir = member.QuadletDir
	for to, want := range map[string][]member.UnitChange{
		storage(inline(dir+"site/a.container", "x")):                       {{Name: "a.service", HasQuadlet: true}},
		storage(inline(dir+"users/a.container", "x")):                      {{Name: "a.service"}},
		storage(inline("/etc/a", "x")) + link(dir+"a.container", "/etc/a"): {{Name: "a.service", HasQuadlet: true}},
		storage(inline(dir+"a@.volume", "x")):                              {{Name: "a-volume@.service", HasQuadlet: true}},
		storage(inline(dir+"a@.container", "DefaultInstance=b")):           {{Name: "a@.service", HasQuadlet: true}, {Name: "a@b.service"}},
	} {
		if got := must.Get(installed(t, config(3)).plan(withButane(t, to), Options{})).Steps[0].Update.Units; !slices.Equal(got, want) {
			t.Errorf("%sgot %+v, want %+v", to, got, want)
		}
	}
}

func TestAPredictionKnowsWhatIgnitionHasMade(t *testing.T) {
	const path = "/etc/site/flag"
	for name, test := range map[string]struct{ from, to, write, remove string }{
		"an empty file is deleted":       {from: storage("{path: " + path + "}"), to: storage(), remove: path},
		"a download is deleted":          {from: storage(fetched(path)), to: storage(), remove: path},
		"an append becomes the contents": {from: storage("{path: " + path + ", append: [{inline: a}]}"), to: storage(inline(path, "a")), write: path},
		"the system's file stays":        {from: storage("{path: /etc/shells, append: [{inline: a}]}"), to: storage()},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t, config(3))
			before, at := w.parse(withButane(t, test.from)), spec.Addresses{}
			for _, m := range before.Members {
				at[m.Name] = m.IP
			}
			p, err := Predict(before, w.parse(withButane(t, test.to)), w.keys, at, "v1")
			w.must(err)
			for _, verb := range []struct{ text, path string }{{"write ", test.write}, {"remove ", test.remove}} {
				lines := strings.Split(p.String(), "\n")
				if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, verb.text+"/etc/s") }); (i >= 0) != (verb.path != "") {
					t.Errorf("it should %s%q:\n%s", verb.text, verb.path, p)
				}
			}
		})
	}
}

func TestAQuadletThatWaitsNeedNotMakeItsUnit(t *testing.T) {
	to := withButane(t, storage(fetched("/opt/tool"), inline("/etc/a.env", "x"),
		inline(member.QuadletDir+"a.container", "Volume=/opt/tool:/tool\nEnvironmentFile=/etc/a.env")))
	if got := must.Get(installed(t, config(3)).plan(to, Options{})).Steps[0].Update.Units; !slices.Equal(got, []member.UnitChange{{Name: "a.service"}}) {
		t.Errorf("got %+v", got)
	}
}

func TestADownloadedUnitIsEnabledLikeAnyOther(t *testing.T) {
	const unit = "systemd: {units: [{name: site.service, enabled: true}]}"
	download := storage(fetched(member.UnitDir + "site.service"))
	checkPlans(t, map[string]planCase{
		"enabled":            {from: withButane(t, download), to: withButane(t, download+unit), want: quiet, note: "enable and start site.service"},
		"no longer enabled":  {from: withButane(t, download+unit), to: withButane(t, download), want: quiet, note: "disable and stop site.service"},
		"not downloaded yet": {to: withButane(t, download+unit), note: "needs a reinstall"},
	})
}

func TestTheOrderOfDownloadsTakesNoReinstall(t *testing.T) {
	listed, reversed := withButane(t, storage(fetched("/opt/b"), fetched("/opt/a"))), withButane(t, storage(fetched("/opt/a"), fetched("/opt/b")))
	if got := must.Get(installed(t, listed).plan(reversed, Options{})).Summary().Reinstalls; len(got) > 0 {
		t.Errorf("the reinstalls are %v", got)
	}
	n := installed(t, listed).machines["m1"]
	format5 := member.Written{Installed: map[member.InstallPart]string{member.RemoteContent: "73fa205252cd3e2c"}}
	must.Succeed(t, n.ReadRecord(map[string]member.Found{member.WrittenFile: {Text: format5.String()}}))
	if parts := n.changedInstallParts(); len(parts) > 0 {
		t.Errorf("a record of format 5 differs in %v from %v", parts, n.users.Installed())
	}
}

func TestAUnitIsEnabledAgainWhenItsDropInChanges(t *testing.T) {
	wantedBy := func(target string) string {
		return withButane(t, `systemd: {units: [{name: a.service, enabled: true, dropins: [{name: a.conf, contents: "[Install]\nWantedBy=`+target+`"}]}]}`)
	}
	got := must.Get(installed(t, wantedBy("a.target")).plan(wantedBy("b.target"), Options{})).Steps[0].Update.Units
	if !slices.Equal(got, []member.UnitChange{{Name: "a.service", Enablement: member.EnabledAgain}}) {
		t.Errorf("got %+v", got)
	}
}
