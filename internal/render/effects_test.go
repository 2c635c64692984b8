package render

import (
	"reflect"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func TestEffectsOfTheUsersFiles(t *testing.T) {
	unit := func(path, text string) member.Entry {
		return member.Entry{Path: path, Kind: member.File, Read: member.Text(text)}
	}
	const dir = member.UnitDir
	effects := NewEffects(spec.Flatcar, []member.Entry{
		unit(dir+"etcd-member.service.d/site.conf", "Requires=vault.service\nEnvironmentFile=-/etc/site/etcd.env"),
		unit(dir+"site.service", "ExecStart=/opt/bin/site --config=/etc/site/site.toml"),
		unit(member.QuadletDir+"node.container", "Volume=/:/host\nVolume=/etc:/etc\nContainerName=%N\nEnvironment=PATH=/opt/bin\nVolume=/etc/node:/a"),
		{Path: dir + "linked.service", Kind: member.Link, Read: member.Text("/opt/app/app.service")},
		unit(dir+"first.service", "RequiredBy=etcd-member.service"),
		unit(member.EtcdEnv, "ETCD_AUTH_TOKEN=jwt,priv-key=/etc/etcd/tls/keys/jwt.key,ttl=1h"),
		{Path: "/etc/etcd/tls/keys", Kind: member.Link, Read: member.Text("2026")},
	})
	const systemd, always = member.ReloadSystemd, member.RestartAlways
	for path, want := range map[string]Effect{
		"/etc/etcd/tls/keys":                       {Requirement: member.Requirement{Restart: always}},
		"/etc/etcd/tls/2026/jwt.key":               {Requirement: member.Requirement{Restart: always}},
		"/etc/etcd/tls/2026/other":                 {},
		"/var/opt/bin/site":                        {Units: []string{"site.service"}},
		"/home/core/.ssh/authorized_keys.d/oncall": {Requirement: member.Requirement{Reload: member.ReloadSSHKeys}},
		"/opt/app/app.service":                     {member.Requirement{Reload: systemd}, []string{"linked.service"}},
		"/etc/node/a/b":                            {Units: []string{"node.service"}},
		"/etc/nodes":                               {},
		"/etc/motd":                                {},
		"/etc/site/site.toml":                      {Units: []string{"site.service"}},
		"/etc/sysctl.d/site.conf":                  {Units: []string{"systemd-sysctl.service"}},
		"/etc/site/etcd.env":                       {Requirement: member.Requirement{Restart: always}},
		"/etc/docker/daemon.json":                  {Requirement: member.Requirement{Reload: member.ReloadDocker, Restart: always}},

		dir + "site.service":                     {member.Requirement{Reload: systemd}, []string{"site.service"}},
		dir + "vault.service":                    {member.Requirement{Reload: systemd, Restart: always}, []string{"vault.service"}},
		dir + "first.service":                    {member.Requirement{Reload: systemd, Restart: always}, []string{"first.service"}},
		dir + "service.d/all.conf":               {member.Requirement{Reload: systemd, Restart: always}, []string{"first.service", "node.service", "site.service"}},
		dir + "sshd@.service.d/a.conf":           {Requirement: member.Requirement{Reload: systemd}},
		dir + "etcd-metadata.service.d/a.conf":   {Requirement: member.Requirement{Reload: systemd, Address: member.FindAddress}},
		dir + "etcd-disk.service.d/a.conf":       {Requirement: member.Requirement{Reload: systemd}},
		dir + "NetworkManager.service.d/a.conf":  {Requirement: member.Requirement{Reload: systemd}},
		dir + "var-log.mount":                    {Requirement: member.Requirement{Reload: systemd}},
		dir + "timers.target.wants/fstrim.timer": {Requirement: member.Requirement{Reload: systemd}},
		member.QuadletDir + "exporter.container": {member.Requirement{Reload: systemd}, []string{"exporter.service"}},
	} {
		if got := effects.OfFile(path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}
