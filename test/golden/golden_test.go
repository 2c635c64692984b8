// Package golden holds the whole output of each example, from fixed secrets.
//
// After a change that is meant to alter the output, run
//
//	go test ./test/golden -update
//
// and review the difference in git.
package golden

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var update = flag.Bool("update", false, "write the golden files anew")

func TestEachExampleRendersItsGoldenFile(t *testing.T) {
	root := clustertest.Root()
	file := filepath.Join(root, "testdata", "format-1", "metal.yaml")
	stored := must.Get(spec.Parse(file, []byte(clustertest.WithLogin(string(must.Get(os.ReadFile(file)))))))
	keys := must.Get(secrets.Store{Cluster: stored}.Open())
	forTerraform := must.Get(filepath.Glob(filepath.Join(root, "examples", "terraform", "*", "cluster.yaml")))

	for _, example := range slices.Concat(clustertest.Examples(t), forTerraform) {
		name := filepath.ToSlash(must.Get(filepath.Rel(filepath.Join(root, "examples"), example)))
		name = strings.NewReplacer("/cluster.yaml", "", ".yaml", "", "/", "-").Replace(name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out archive
			for _, file := range must.Get(render.New(must.Get(spec.Load(example)), keys).Files()) {
				if file.Secret {
					file.Path += " (secret)"
				}
				out.add(file.Path, file.Data)
			}
			out.shortenButane()
			path, got := filepath.Join("testdata", name+".txtar"), txtar.Format(&out.Archive)
			if *update {
				must.Succeed(t, os.WriteFile(path, got, 0o644))
			}
			if want := must.Get(os.ReadFile(path)); !bytes.Equal(got, want) {
				t.Errorf("the output has changed; if that is meant, run go test ./test/golden -update\n%s",
					diff.Diff(path, want, "rendered", got))
			}
		})
	}
}

// An archive is an output directory in a form that reads well in a diff.
type archive struct {
	txtar.Archive
	// first maps each content to the first file that had it.
	first map[string]string
}

var (
	dataURL      = regexp.MustCompile(`"data:[^"]*"`)
	lineWithText = regexp.MustCompile(`(?m)^.+$`)
)

// add indents JSON, and gives the content of each data URL in it a file of its own.
// A content that members share is written out once.
func (a *archive) add(name string, data []byte) {
	if earlier, repeated := a.first[string(data)]; repeated && len(data) > 200 {
		a.Files = append(a.Files, txtar.File{Name: name, Data: []byte("the same as " + earlier + "\n")})
		return
	}
	if a.first == nil {
		a.first = map[string]string{}
	}
	a.first[string(data)] = name

	var contents [][]byte
	var indented bytes.Buffer
	if json.Indent(&indented, data, "", "  ") == nil {
		data = dataURL.ReplaceAllFunc(indented.Bytes(), func(quoted []byte) []byte {
			contents = append(contents, decode(quoted))
			return fmt.Appendf(nil, `"(content %d)"`, len(contents))
		})
	}
	a.Files = append(a.Files, txtar.File{Name: name, Data: data})
	for i, content := range contents {
		a.add(fmt.Sprintf("%s (content %d)", name, i+1), content)
	}
}

// shortenButane leaves out of each .bu the scripts that the archive has as files of their own.
func (a *archive) shortenButane() {
	const indent = "          "
	for _, script := range a.Files {
		if !bytes.HasPrefix(script.Data, []byte("#!/bin/bash")) {
			continue
		}
		inline := lineWithText.ReplaceAll(script.Data, []byte(indent+"$0"))
		for i, file := range a.Files {
			a.Files[i].Data = bytes.ReplaceAll(file.Data, inline, []byte(indent+"the same as "+script.Name+"\n"))
		}
	}
}

func decode(quoted []byte) []byte {
	var url string
	if err := json.Unmarshal(quoted, &url); err != nil {
		panic(err)
	}
	data := must.Get(dataurl.DecodeString(url)).Data
	if compressed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		return must.Get(io.ReadAll(compressed))
	}
	return data
}
