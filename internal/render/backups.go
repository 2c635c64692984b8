package render

import (
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

const (
	backupScript  = "etcd-backup"
	backupService = "etcd-backup.service"
	backupTimer   = "etcd-backup.timer"
)

func (r *Renderer) addBackups(machine *Machine) {
	if r.cluster.Backups != nil {
		machine.Files = append(machine.Files, r.script(backupScript, templates.Read("scripts/"+backupScript)))
		machine.Units = append(machine.Units, r.unit(backupService), r.unit(backupTimer))
	}
}

// BackupPaths are the files that a member has only with backups, the timer first.
func BackupPaths(os spec.OS) []string {
	return []string{member.UnitDir + backupTimer, member.UnitDir + backupService, BinDir(os) + "/" + backupScript}
}
