package spec

import (
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// A format checks a text, and returns its normal spelling.
type format func(string) (string, *scalar.Error)

// formats check and normalise text fields, by their "as" tag. They admit no
// character that a shell, a unit, iPXE or a zone file would interpret, except
// in paths, key prefixes and the comments of SSH keys.
var formats = map[string]format{
	"label":      formatLabel,
	"dns":        formatDNSName,
	"certName":   addressOr(formatCertName),
	"mac":        formatMAC,
	"sshKey":     formatSSHKey,
	"recipient":  formatRecipient,
	"path":       formatPath,
	"url":        formatURL,
	"device":     formatDevice,
	"interface":  formatInterface,
	"port":       formatBondPort,
	"proxy":      formatProxy,
	"keyPrefix":  formatKeyPrefix,
	"clientURL":  formatClientURL,
	"commonName": matching(`\w[\w.:@-]*`, "a common name that etcd can take in a list", "write one such as etcd-peer"),
	"store":      target.FormatURL,
	"endpoint":   formatEndpoint,
	"storeProxy": formatStoreProxy,
	"region":     matching(`[A-Za-z0-9][\w.-]*`, "a region", "write one such as us-east-1"),
	"image": matching(`[a-zA-Z0-9][a-zA-Z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)+`+
		`(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?`,
		"a full image name", "write one such as registry.example.com/etcd:v3.6.17"),
	"release": matching(`[A-Za-z0-9][A-Za-z0-9._-]*`, "a release", "write one such as 44.20260802.3.1 or 4593.2.5"),
	"user":    matching(`\w[\w.-]*`, "a login name", "write one such as core"),
	"sshHost": addressOr(matching(`\w[\w.-]*`, "a host",
		"write a name, an address, or a Host of your ssh config, which is also the place for a port")),

	"kernelArgument": formatKernelArgument,
	"timeServer":     addressOr(formatTimeServer),
	"updateGroup":    formatUpdateGroup,
	"updateServer":   formatUpdateServer,

	"jump": matching(jumpHost+`(,`+jumpHost+`)*`, "a jump host",
		"write [user@]host[:port], separating several with commas"),
}

const jumpHost = `(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]+)?`

func matching(pattern, what, hint string) format {
	return func(text string) (string, *scalar.Error) {
		// Compiled on use: most runs need none of these.
		if !regexp.MustCompile(`^(` + pattern + `)$`).MatchString(text) {
			return "", scalar.Invalid(text, what, hint)
		}
		return text, nil
	}
}

func addressOr(name format) format {
	return func(text string) (string, *scalar.Error) {
		if addr, err := parseAddr(text); err == nil {
			return addr.String(), nil
		}
		return name(text)
	}
}

func isLabel(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-"
	return text != "" && len(text) <= 63 && strings.Trim(text, allowed) == "" && strings.Trim(text, "-") == text
}

func formatLabel(text string) (string, *scalar.Error) {
	if label := strings.ToLower(text); isLabel(label) {
		return label, nil
	}
	return "", scalar.Invalid(text, "a DNS label", "use at most 63 letters, digits and inner hyphens, such as etcd-1")
}

const maxDNSName = 253

func formatDNSName(text string) (string, *scalar.Error) {
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	labels := strings.Split(name, ".")
	valid := len(name) <= maxDNSName && strings.Trim(labels[len(labels)-1], "0123456789") != ""
	for _, label := range labels {
		valid = valid && isLabel(label)
	}
	if !valid {
		return "", scalar.Invalid(text, "a DNS name",
			"join labels of ASCII letters, digits and inner hyphens with dots, such as etcd.example.internal")
	}
	return name, nil
}

func formatCertName(text string) (string, *scalar.Error) {
	bare, wildcard := strings.CutPrefix(text, "*.")
	name, err := formatDNSName(bare)
	if err != nil {
		return "", scalar.Invalid(text, "a DNS name or an IP address",
			"write one such as etcd.example.com, with no scheme or port")
	}
	if wildcard {
		name = "*." + name
	}
	return name, nil
}

// formatSSHKey never repeats its input, which may be part of a private key.
func formatSSHKey(text string) (string, *scalar.Error) {
	text = strings.ReplaceAll(text, "\t", " ")
	key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || scalar.HasControl(text) {
		return "", scalar.NewError("is not an SSH public key",
			"paste the one line of a .pub file, such as ~/.ssh/id_ed25519.pub")
	}
	line := strings.Join(options, ",") + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment
	return strings.TrimSpace(line), nil
}

func formatRecipient(text string) (string, *scalar.Error) {
	if fields := strings.Fields(text); len(fields) >= 2 && strings.HasPrefix(text, "ssh-") && !scalar.HasControl(text) {
		text = fields[0] + " " + fields[1]
	} else {
		text = strings.ToLower(text)
	}
	if !target.IsRecipient(text) || scalar.HasControl(text) {
		return "", scalar.NewError("is not an age recipient", "give a public key: age1..., ssh-ed25519 ... or ssh-rsa ...")
	}
	return text, nil
}

func formatPath(text string) (string, *scalar.Error) {
	if text == "" || scalar.HasControl(text) {
		return "", scalar.Invalid(text, "a path", "name a file, relative to this one")
	}
	return path.Clean(strings.ReplaceAll(text, `\`, "/")), nil
}

func formatDevice(text string) (string, *scalar.Error) {
	return matching(`/dev/[\w.:+=@/-]+`, "a disk",
		"write its path, preferably one under /dev/disk/by-id/")(path.Clean(text))
}

func formatURL(text string) (string, *scalar.Error) {
	u, err := url.Parse(text)
	if err == nil {
		if hasBadPort(u) {
			return "", scalar.NewError(u.Port()+" is not a port", "use one from 1 to 65535")
		}
		u.Host = strings.ToLower(u.Host)
		text = strings.TrimRight(u.String(), "/")
	}
	return matching(`https?://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/[\w.~-]+)*`,
		"a plain http or https URL", "write one such as http://10.20.0.2:8080, with no login or query")(text)
}

func hasBadPort(u *url.URL) bool {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return u.Port() != "" && (err != nil || port == 0)
}
