// Download prints the path of a system's current stable QEMU image for the lab, and
// fetches and verifies it unless the cache has it.
//
// Usage: download fcos|flatcar
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func main() {
	path, err := image(context.Background(), os.Args[1:])
	if err != nil {
		log.Fatal(problem.Format(err))
	}
	fmt.Println(path)
}

func image(ctx context.Context, args []string) (string, error) {
	if len(args) != 1 || args[0] != string(spec.FCOS) && args[0] != string(spec.Flatcar) {
		return "", errors.New("usage: download fcos|flatcar")
	}
	variable := "ETCDGEN_LAB_" + strings.ToUpper(args[0])
	client := download.Client{
		OS: spec.OS(args[0]), Mirror: os.Getenv(variable + "_MIRROR"), KeyFile: os.Getenv(variable + "_KEYS"), Logf: log.Printf,
	}
	cache, err := download.CacheDir()
	if err != nil {
		return "", err
	}
	release, err := client.Stable(ctx, "amd64")
	if err != nil {
		return "", err
	}
	return client.QEMUImage(ctx, release, cache)
}
