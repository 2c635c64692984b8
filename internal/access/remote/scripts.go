package remote

import (
	"embed"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/templates"
)

// scripts only define functions and set up the shell, so their order does not matter.
//
//go:embed scripts/[a-z]*.sh
var scripts embed.FS

func readScript(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name) // it is part of the program
	return string(text)
}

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
	{"snapshot_timer", member.SnapshotTimer},
	{"snapshot_failure", member.SnapshotFailureFile},
	{"unit_dir", strings.TrimSuffix(member.UnitDir, "/")},
	{"local_unit_dir", strings.TrimSuffix(member.LocalUnitDir, "/")},
	{"etcd_env", member.EtcdEnv},
	{"cluster_env", member.ClusterEnv},
	{"metadata_env", member.MetadataEnv},
	{"listen_env", member.ListenEnv},
	{"installed_env", member.InstalledEnv},
	{"hostname_file", member.Hostname},
	{"hosts_file", member.Hosts},
	{"ssh_keys", member.SSHKeys},
	{"other_ssh_keys", member.OtherSSHKeys},
	{"network_unit", member.NetworkRollbackUnit},
	{"networkmanager_prefix", member.NetworkManagerPrefix},
	{"networkd_private", member.NetworkdConfig},
	{"networkd_parent", member.NetworkdParent},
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
	text.WriteString(templates.Read(templates.Machine))
	files, _ := scripts.ReadDir("scripts") // it is part of the program
	for _, file := range files {
		text.WriteString(readScript(file.Name()))
	}
	return text.String() + "serve\n"
}
