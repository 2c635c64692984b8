package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

var (
	environmentSetting = regexp.MustCompile(`(?m)^[ \t]*Environment(File)?[ \t]*=[ \t]*(.*)`)
	// An assignment is one word, though parts of it may be in quotes.
	assignment     = regexp.MustCompile(`(?:"(?:\\.|[^"\\])*"|'[^']*'|\S)+`)
	variableInWord = regexp.MustCompile(`^["']?(ETCD_\w+)=`)
	variableInFile = regexp.MustCompile(`(?m)^[ \t]*(ETCD_\w+)[ \t]*=`)
)

// checkEtcdVariables finds etcd's settings in drop-ins, which is where Flatcar's own unit of this name takes them.
func (l *linter) checkEtcdVariables(added *butane.Additions) {
	// systemd reads the last two directories for many units.
	for _, unit := range []string{"etcd-member.service", "etcd-.service", "service"} {
		for _, dropIn := range dropIns(added, unit) {
			for _, variable := range etcdVariables(added, dropIn) {
				l.warnings.Add(dropIn.Problem("this drop-in sets "+variable+", "+effectOf(variable), fieldFor(variable)))
			}
		}
	}
}

// etcdVariables are those that a drop-in sets, itself or through one of the user's files.
func etcdVariables(added *butane.Additions, dropIn *butane.Entry) (names []string) {
	text, _ := dropIn.Text()
	text = strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(text)
	for _, setting := range environmentSetting.FindAllStringSubmatch(text, -1) {
		var found [][]string
		if value := strings.TrimSpace(setting[2]); setting[1] == "" {
			for _, word := range assignment.FindAllString(value, -1) {
				found = append(found, variableInWord.FindAllStringSubmatch(word, 1)...)
			}
		} else if file := added.Entry(strings.TrimPrefix(value, "-")); file != nil {
			content, _ := file.Text()
			found = variableInFile.FindAllStringSubmatch(content, -1)
		}
		for _, match := range found {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// wrapperFields take the place of the variables that only Flatcar's etcd-wrapper reads.
var wrapperFields = map[string]string{
	"ETCD_IMAGE": "etcd.image", "ETCD_IMAGE_URL": "etcd.image", "ETCD_IMAGE_TAG": "etcd.version",
	"ETCD_OPTS": "etcd.options", "ETCD_SSL_DIR": "certs",
}

const metricsVariable = "ETCD_LISTEN_METRICS_URLS"

func effectOf(variable string) string {
	switch {
	case wrapperFields[variable] != "":
		return "which only Flatcar's own unit of this name reads, so it has no effect"
	case variable == metricsVariable:
		return "whose port the firewall does not guard"
	}
	return "which either loses to etcdgen's own value or reaches etcd unchecked"
}

func fieldFor(variable string) string {
	option := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(variable, "ETCD_"), "_", "-"))
	switch owned, isOwned := etcdconfig.InsteadOf(option); {
	case wrapperFields[variable] != "":
		return "use " + wrapperFields[variable]
	case variable == metricsVariable:
		return "use etcd.metricsPort"
	case isOwned:
		return owned
	}
	return "set " + option + " in etcd.options"
}
