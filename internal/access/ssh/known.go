package ssh

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// lookupOptions have ssh look for the host key as it would for [Login.KnownAs]. The user's
// config may file that host's key under another name, and in other files.
func (l Login) lookupOptions() []string {
	printed, _ := exec.Command("ssh", slices.Concat(l.Args(), []string{"-G", "--", l.KnownAs})...).Output() // the login tells why not
	settings := map[string]string{}
	for line := range strings.Lines(string(printed)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	host := cmp.Or(settings["hostname"], l.KnownAs)
	if port := cmp.Or(settings["port"], "22"); port != "22" {
		host = "[" + host + "]:" + port
	}
	options := []string{"HostKeyAlias=" + cmp.Or(settings["hostkeyalias"], host)}
	if files := filesIn(settings["userknownhostsfile"]); len(files) > 0 {
		escape := strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`)
		for i, file := range files {
			files[i] = `"` + escape.Replace(file) + `"`
		}
		options = append(options, "UserKnownHostsFile="+strings.Join(files, " "))
	}
	return options
}

// filesIn gives the files of a list that exist. ssh prints a space in a path like one between two paths.
func filesIn(list string) (files []string) {
	words := strings.Split(list, " ")
	for first := range words {
		for last := first; last < len(words); last++ {
			path := strings.Join(words[first:last+1], " ")
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				files = append(files, path)
			}
		}
	}
	return files
}
