// Package templates holds the units and scripts that run on a member.
//
// Scripts are the same on every member and take their settings from the
// environment. Units are text/template sources with the fields BinDir, Runtime,
// Cluster and Device.
package templates

import (
	"embed"
	"strings"
)

//go:embed member scripts units
var files embed.FS

// memberParts are the files of member/ that make up scripts/etcd-member. A member
// gets them as one file, so that an update replaces all of them at once.
var memberParts = []string{
	"settings", "log", "network", "api", "etcdctl", "peers", "listener", "data",
	"bootstrap", "found", "join", "backoff", "container", "start", "promote", "main",
}

// Machine has the shell functions that scripts/etcd-maintenance shares with the commands' sessions.
const Machine = "scripts/machine.sh"

// Read returns the file at path, such as "scripts/etcd-member". The files are
// compiled in, so a path that does not exist is a bug, and Read panics.
func Read(path string) string {
	if path == "scripts/etcd-member" {
		parts := make([]string, len(memberParts))
		for i, name := range memberParts {
			parts[i] = Read("member/" + name + ".sh")
		}
		return strings.Join(parts, "\n")
	}
	if path == "scripts/etcd-maintenance" {
		head, rest, _ := strings.Cut(read(path), "\n\n")
		return head + "\n\n" + read(Machine) + "\n" + rest
	}
	return read(path)
}

func read(path string) string {
	data, err := files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(data)
}
