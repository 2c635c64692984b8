// Package templates holds the units and scripts that run on a member.
//
// Scripts are the same on every member and take their settings from the
// environment. Units are text/template sources with the fields BinDir, Runtime
// and DataDisk.
package templates

import "embed"

//go:embed scripts units
var files embed.FS

// Read returns the file at path, such as "scripts/etcd-member". The files are
// compiled in, so a path that does not exist is a bug, and Read panics.
func Read(path string) string {
	data, err := files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(data)
}
