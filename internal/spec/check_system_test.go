package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestSystemFieldsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		`kernelArguments: ["console=ttyS1,115200", 3]`:              "[console=ttyS1,115200 3] [] { }",
		"kernelArguments: console=ttyS1,115200":                     "[console=ttyS1,115200] [] { }",
		"kernelArguments: [a=b, c,d]":                               "[a=b c d] [] { }",
		"ntp: [NTP.example.com., 'FD00:0::1', fd00::1]":             "[] [ntp.example.com fd00::1] { }",
		"updates: {flatcar: {group: LTS-2024}}":                     "[] [] {lts-2024 }",
		"updates: {flatcar: {group: Stable-Mine}}":                  "[] [] {Stable-Mine }",
		"updates: {flatcar: {server: Disabled}}":                    "[] [] { disabled}",
		"updates: {flatcar: {server: 'HTTPS://A.test/v1/update/'}}": "[] [] { https://a.test/v1/update/}",
	} {
		c := must.Get(Parse("c.yaml", []byte(reachable(head+onFlatcar+text+"\n"+members))))
		if got := fmt.Sprint(c.KernelArguments, c.NTP, c.Updates.Flatcar); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestSystemFieldsRefuseWhatWouldNotStayText(t *testing.T) {
	cases := map[string]string{
		"kernelArguments: [console=ttyS1,115200]":              "3:33: kernelArguments[1]: YAML takes the comma",
		"kernelArguments: [quiet splash]":                      "3:19: kernelArguments[0]: \"quiet splash\" is not one kernel",
		"kernelArguments: [hugepages=4, hugepages=4]":          "3:32: kernelArguments[1]: duplicate",
		"kernelArguments: [ignition.config.url=a]":             "3:19: kernelArguments[0]: decides how",
		"kernelArguments: [" + strings.Repeat("a", 1025) + "]": "3:1: kernelArguments: 1025 bytes",
		"ntp: [a.test iburst]":                                 "3:7: ntp[0]: ",
		"ntp: ['10.0.0.1:123']":                                "3:7: ntp[0]: ",
		"ntp: [10.0.0.011]":                                    "3:7: ntp[0]: ",
		`ntp: ["a.test\nallow all"]`:                           "3:7: ntp[0]: ",
		"updates: {flatcar: {group: lts}}":                     "3:11: updates.flatcar: is for Flatcar",
		"updates: {flatcar: {group: $(reboot)}}":               "3:28: updates.flatcar.group: ",
		"updates: {flatcar: {server: a.test}}":                 "3:29: updates.flatcar.server: ",
		"updates: {flatcar: {server: 'http://a/`b`'}}":         "3:29: updates.flatcar.server: ",
		"updates: {flatcar: {server: 'http://u:secret@a/'}}":   "3:29: updates.flatcar.server: has a login",
	}
	for _, argument := range []string{"a=${b}", "a=$b", `a="b"`, `a\`, "a;b", "||", "#a", "--", "a=é", "a\nb", ""} {
		cases[fmt.Sprintf("kernelArguments: [%q]", argument)] = "3:19: kernelArguments[0]: "
	}
	for text, want := range cases {
		problems := problemsOf(t, head+text+"\n"+members)
		if len(problems) != 1 || !strings.HasPrefix(problems.Error(), "c.yaml:"+want) || problems[0].Hint == "" ||
			strings.Contains(problems.Error(), "secret") {
			t.Errorf("%s\ngot %v\nwant %s", text, problems, want)
		}
	}
}
