package remote

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

var (
	//go:embed scripts/session.sh
	sessionScript string
	//go:embed scripts/inspect.sh
	inspectScript string
	//go:embed scripts/files.sh
	filesScript string
	//go:embed scripts/activate.sh
	activateScript string
	//go:embed scripts/change.sh
	changeScript string
	//go:embed scripts/units.sh
	unitsScript string
	//go:embed scripts/network.sh
	networkScript string
	//go:embed scripts/etcd.sh
	etcdScript string
	//go:embed scripts/image.sh
	imageScript string
	//go:embed scripts/data.sh
	dataScript string
	//go:embed scripts/agent.sh
	agentScript string
	//go:embed scripts/records.sh
	recordsScript string
	//go:embed scripts/probe.sh
	probeScript string
	//go:embed scripts/diagnose.sh
	diagnoseScript string
)

// paths are the shell variables by which the scripts know the member's files.
var paths = []struct{ variable, path string }{
	{"system_root", ""},
	{"data_dir", member.DataDir},
	{"etcd_data", member.EtcdData},
	{"state_dir", member.StateDir},
	{"hold_file", member.HoldFile},
	{"record_file", member.RecordFile},
	{"generation_dir", member.GenerationDir},
	{"revocation_list", member.RevocationList},
	{"originals_dir", member.OriginalsDir},
	{"tls_dir", member.TLSDir},
	{"undo_dir", member.UndoDir},
	{"run_dir", member.RunDir},
	{"unit_dir", strings.TrimSuffix(member.UnitDir, "/")},
	{"etcd_env", member.EtcdEnv},
	{"cluster_env", member.ClusterEnv},
	{"metadata_env", member.MetadataEnv},
	{"listen_env", member.ListenEnv},
	{"installed_env", member.InstalledEnv},
	{"hostname_file", member.Hostname},
	{"hosts_file", member.Hosts},
	{"ssh_keys", member.SSHKeys},
	{"other_ssh_keys", member.OtherSSHKeys},
	{"networkmanager_prefix", member.NetworkManagerPrefix},
	{"networkd_bond", member.NetworkdBond},
	{"networkd_vlan", member.NetworkdVLAN},
	{"image_dir", member.ImageDir},
	{"agent_dir", member.AgentDir},
	{"zincati_config", member.ZincatiConfig},
	{"locksmith_config", member.LocksmithConfig},
}

// script is all that a session's shell is sent before its requests. The member's
// files are below root, which is empty except in tests.
func script(root string) string {
	var text strings.Builder
	variables := []string{"etcd_user"}
	fmt.Fprintf(&text, "etcd_user=%d\n", member.User)
	for _, p := range paths {
		variables = append(variables, p.variable)
		fmt.Fprintf(&text, "%s='%s'\n", p.variable, root+p.path)
	}
	// A job that outlives the session is given them too.
	fmt.Fprintf(&text, "member_variables=(%s)\n", strings.Join(variables, " "))
	for _, part := range []string{
		sessionScript, inspectScript, filesScript, activateScript, networkScript, etcdScript, imageScript, dataScript,
		changeScript, unitsScript, agentScript, recordsScript, probeScript, diagnoseScript,
	} {
		text.WriteString(part)
	}
	return text.String() + "serve\n"
}
