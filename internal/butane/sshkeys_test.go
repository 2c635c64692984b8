package butane

import "testing"

func TestKeyFilesAreAsFlatcarRewritesThem(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"
	var d Delivery
	for text, want := range map[string]string{
		key + " Ann Smith's laptop": key + " Ann\n",
		key:                         key + " \n",
		"# On call\r\n\r\n  " + key + "\tann\r\n":                 key + " ann\n",
		`command="echo \"ssh-rsa AAAA b\" c",pty ` + key + " a b": `command="echo \"ssh-rsa AAAA b\" c",pty ` + key + " a\n",
		key + " ssh-rsa AAAA old":                                 key + " ssh-rsa\n",
		"no key at all":                                           "no key at all\n",
	} {
		if got := d.KeyFile(text); got != want || d.KeyFile(got) != got {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
