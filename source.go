// Package etcdgen carries the program's own source, from which it builds its agent
// for the members. That works after go install too, which leaves no other file behind.
package etcdgen

import "embed"

// Source has every file that a build of cmd/etcdgen reads. The patterns name kinds of files, and not
// whole trees, so that neither test data nor an editor's or a user's stray files get into the program.
//
//go:embed go.mod go.sum source.go cmd/etcdgen/[a-z]*.go certs/[a-z]*.go
//go:embed metadata/[a-z]*.go metadata/*/[a-z]*.sh
//go:embed templates/[a-z]*.go templates/member templates/scripts templates/units
//go:embed internal/*/[a-z]*.go internal/*/*/[a-z]*.go internal/*/*/*/[a-z]*.go
//go:embed internal/*/[a-z]*.txt internal/*/[a-z]*.tmpl internal/access/remote/scripts/[a-z]*.sh
var Source embed.FS
