// Agents builds the agent for both architectures into a directory, marked with the
// digest by which an etcdgen of the same source and version knows them.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/etcdgen/etcdgen"
	"github.com/etcdgen/etcdgen/internal/agentbuild"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./packaging/agents VERSION DIRECTORY")
	}
	release := agentbuild.Release{Version: os.Args[1], Source: etcdgen.Source}
	for _, arch := range []string{"amd64", "arm64"} {
		if err := release.Build(context.Background(), arch, filepath.Join(os.Args[2], agentbuild.FileName(arch))); err != nil {
			log.Fatal(err)
		}
	}
}
