package member

import (
	"net/url"
	"os"
	"strconv"
	"strings"
)

// The variables that are both written by render and read back from a machine.
const (
	// In [EtcdEnv].
	ImageVar     = "IMAGE"
	RuntimeVar   = "RUNTIME"
	NameVar      = "ETCD_NAME"
	PeerNamesVar = "ETCD_PEER_CERT_ALLOWED_CN"
	ClientCRLVar = "ETCD_CLIENT_CRL_FILE"
	PeerCRLVar   = "ETCD_PEER_CRL_FILE"
	PeerURLVar   = "ETCD_INITIAL_ADVERTISE_PEER_URLS"

	// In [ClusterEnv].
	MembersVar   = "MEMBERS"
	BootstrapVar = "BOOTSTRAP"
	// PullVar names the program that fetches the image, and ArchiveVar has it load an archive.
	PullVar    = "PULL"
	ArchiveVar = "ARCHIVE"
	// WaitingVar is there in place of all these on a machine that has booted from the placeholder.
	WaitingVar = "WAITING_FOR"

	// In [MetadataEnv].
	DeclaredIPVar  = "DECLARED_IP"
	ClientPortVar  = "CLIENT_PORT"
	PeerPortVar    = "PEER_PORT"
	MetricsPortVar = "METRICS_PORT"
	AgentPortVar   = "AGENT_PORT"
	LoopbackVar    = "LOOPBACK"

	// In [ListenEnv].
	PrivateIPVar        = "PRIVATE_IP"
	ListenClientURLsVar = "ETCD_LISTEN_CLIENT_URLS"
	ListenPeerURLsVar   = "ETCD_LISTEN_PEER_URLS"

	// In [LocksmithConfig].
	RebootStrategyVar = "REBOOT_STRATEGY"
	WindowStartVar    = "LOCKSMITHD_REBOOT_WINDOW_START"
	WindowLengthVar   = "LOCKSMITHD_REBOOT_WINDOW_LENGTH"
	UpdateGroupVar    = "GROUP"
	UpdateServerVar   = "SERVER"

	// In [InstalledEnv].
	DataDiskVar        = "DATA_DISK"
	ButaneVar          = "BUTANE"
	LiveBootVar        = "LIVE_BOOT"
	ClusterVar         = "CLUSTER"
	KernelArgumentsVar = "KERNEL_ARGUMENTS"
)

// An EnvWriter builds an environment file that systemd and a shell read alike.
type EnvWriter struct{ text strings.Builder }

var (
	escaper   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")
)

// Set adds a variable, unless its value is empty.
func (w *EnvWriter) Set(name, value string) {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@[]"
	if value == "" {
		return
	}
	if strings.Trim(value, bare) != "" {
		value = `"` + escaper.Replace(value) + `"`
	}
	w.text.WriteString(name + "=" + value + "\n")
}

// SetIf is [EnvWriter.Set] if the condition holds.
func (w *EnvWriter) SetIf(condition bool, name, value string) {
	if condition {
		w.Set(name, value)
	}
}

func (w *EnvWriter) String() string { return w.text.String() }

// Env maps the variables of an environment file to their values.
type Env map[string]string

// ParseEnv reads what an [EnvWriter] wrote. It skips any line that is not an assignment.
func ParseEnv(text string) Env {
	env := Env{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(name, "#") {
			continue
		}
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = unescaper.Replace(value[1 : len(value)-1])
		}
		env[name] = value
	}
	return env
}

// ReadEnv reads one of this machine's files. It is empty if that cannot be read, as on a machine that is no member.
func ReadEnv(path string) Env {
	text, _ := os.ReadFile(path)
	return ParseEnv(string(text))
}

// HostPort splits the first URL of a comma-separated list. The host is empty if there is none.
func HostPort(urls string) (host string, port int) {
	first, _, _ := strings.Cut(urls, ",")
	parsed, err := url.Parse(first)
	if err != nil {
		return "", 0
	}
	port, _ = strconv.Atoi(parsed.Port())
	return parsed.Hostname(), port
}
