package spec

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// What a trial's directory holds beside its cluster file.
const (
	TrialMachines = "machines"
	// TrialMarker makes each cluster file in the directory a trial's. A field could not do
	// that, since it would be gone once someone copies production's file over the trial's.
	TrialMarker    = TrialMachines + "/etcdgen-trial.json"
	TrialSSHConfig = TrialMachines + "/ssh_config"
)

// TrialField is in a trial's copy of a file, and has it refused anywhere else. There it would lead
// to production's members, and applying it would end their backups.
const TrialField = "x-etcdgen-trial"

// FieldsOutsideTrial are those that would tie a trial to production. The trial's copy of a file
// leaves them out, and a trial's file that has one is refused.
func (c *Cluster) FieldsOutsideTrial() []string {
	fields := []string{"backups.to", "etcd.join", "certs.ca", "certs.encryptTo", "ssh.jump", "ssh.config", "pxe"}
	for i := range c.Members {
		fields = append(fields, memberField(i, "sshHost"))
	}
	return slices.DeleteFunc(fields, func(field string) bool { return !c.Has(field) })
}

// IsTrial reports whether dir is a trial's directory. One that only has a link to a trial's machines is not.
func IsTrial(dir string) bool {
	machines, err := os.Lstat(filepath.Join(dir, TrialMachines))
	if err != nil || !machines.IsDir() {
		return false
	}
	_, err = os.Lstat(filepath.Join(dir, TrialMarker))
	return err == nil
}

// TrialAround is the nearest trial that path is in, by where it leads or by its spelling. It is empty if there is none.
func TrialAround(path string) string {
	spelled, _ := filepath.Abs(path) // without a working directory, nothing is there
	for _, dir := range []string{leakguard.Resolve(path), spelled} {
		for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
			if IsTrial(dir) {
				return dir
			}
		}
	}
	return ""
}

// checkTrial sets [Cluster.TrialDir], and gives a trial its own ssh config.
func (r *reader) checkTrial() {
	if r.File == "" {
		return
	}
	around := ""
	for _, file := range r.Aliases() {
		if dir := filepath.Dir(file); IsTrial(dir) {
			r.TrialDir, r.SSH.Config = dir, TrialSSHConfig
		} else {
			around = cmp.Or(around, TrialAround(dir))
		}
	}
	if r.loader.SecretsFile != "" {
		r.problems.Absorb(r.CheckInTrial(r.loader.SecretsFile))
	}
	if r.TrialDir == "" && around != "" {
		r.problems.Absorb(problem.InFile(r.File, "is in a subdirectory of the trial in "+around+", and would lead to the real machines",
			"keep a trial's file beside its cluster.yaml, and any other outside that directory"))
		return
	}
	if r.TrialDir == "" {
		for entry := range slices.Chunk(r.root.Content, 2) {
			if entry[0].Value == TrialField {
				r.failAt(entry[0], TrialField, "this is a trial's file, and there is no trial in its directory, so it would lead to the real machines",
					"keep it beside the trial's cluster.yaml, or make your change in the file that the trial was started from")
			}
		}
		return
	}
	// The secrets, the lock file and the output may be beside either end of a link.
	if slices.ContainsFunc(r.Aliases(), func(file string) bool { return r.CheckInTrial(filepath.Dir(file)) != nil }) {
		r.problems.Absorb(problem.InFile(r.File, "is a symbolic link between a trial and another directory, whose files the trial would change",
			"name a file in "+r.TrialDir+" that is no link"))
	}
	for _, field := range r.FieldsOutsideTrial() {
		r.Fail(field, "is not for a trial, which must stay apart from production",
			"delete it; `etcdgen try up FILE` and `etcdgen try rehearse` make a copy without such fields")
	}
}

// CheckInTrial fails if a trial is to keep its secrets or its output at a path outside its directory, or another cluster
// inside one. It has its cluster's name, so nothing else tells production's files from its own. The path need not exist.
func (c *Cluster) CheckInTrial(path string) error {
	if c.TrialDir == "" {
		if dir := TrialAround(path); dir != "" {
			return problem.InFile(path, "is inside the trial in "+dir+", and "+c.File+" is not that trial's file",
				"name the trial's cluster.yaml, or keep this cluster's secrets and output elsewhere")
		}
		return nil
	}
	isInside := func(path string) bool {
		relative, err := filepath.Rel(leakguard.Resolve(c.TrialDir), leakguard.Resolve(path))
		return err == nil && filepath.IsLocal(relative)
	}
	// A path that has a name joined to it is cleaned, which changes the meaning of link/..
	if isInside(path) && isInside(filepath.Clean(path)) {
		return nil
	}
	return problem.InFile(path, "is outside the trial in "+c.TrialDir+", which must stay apart from production",
		"leave out --secrets and --out, since a trial has secrets and output of its own")
}

// CheckMayUseStore fails for a trial. That has its cluster's name, so its uploads would pass for production's.
// It also fails if the store's CA was left out.
func (c *Cluster) CheckMayUseStore() error {
	if c.Backups != nil && c.Backups.S3.unread != nil {
		return c.Backups.S3.unread
	}
	if c.TrialDir == "" {
		return nil
	}
	return problem.InFile(c.File, "is a trial's file, and a trial uses no store",
		"use a snapshot file, or `etcdgen try rehearse OLD NEW --from URL`, which reads the store with the settings of OLD")
}

// Expanded is a copy of the file's tree that can be edited in one place without changing another. It
// has no aliases, merge keys, comments, empty fields or x- fields.
func (c *Cluster) Expanded() *yaml.Node {
	return (&reader{Cluster: c, invalidFields: map[string]bool{}}).expand(c.root, "")
}

func (r *reader) expand(n *yaml.Node, path string) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	expanded := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	if n.Kind != yaml.MappingNode {
		for _, entry := range n.Content {
			expanded.Content = append(expanded.Content, r.expand(entry, path))
		}
		return expanded
	}
	normalise := strings.TrimSpace
	if path == "etcd.options" {
		normalise = etcdconfig.OptionName
	}
	for _, p := range r.pairs(n, path, normalise) {
		if path == "" && strings.HasPrefix(p.name, "x-") {
			continue
		}
		if value := r.expand(p.value, child(path, p.name)); !yamltext.IsNull(value) {
			expanded.Content = append(expanded.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: p.name}, value)
		}
	}
	return expanded
}
