// Package golden holds the whole output of each example, from fixed secrets.
//
// A text that several files share is written out once, in the first example that has it.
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

	first := map[string]string{}
	for _, example := range slices.Concat(clustertest.Examples(t), forTerraform) {
		name := filepath.ToSlash(must.Get(filepath.Rel(filepath.Join(root, "examples"), example)))
		name = strings.NewReplacer("/cluster.yaml", "", ".yaml", "", "/", "-").Replace(name)
		// Outside the subtest, so that -run does not change which example is the first to have a text.
		out := archive{example: name, first: first}
		for _, file := range must.Get(render.New(must.Get(spec.Load(example)), keys).Files()) {
			if file.Secret {
				file.Path += " (secret)"
			}
			out.files = append(out.files, txtar.File{Name: file.Path, Data: file.Content.Bytes()})
		}
		path, got := filepath.Join("testdata", name+".txtar"), out.text()
		t.Run(name, func(t *testing.T) {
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
	example string
	files   []txtar.File
	// first maps each text to the example and the file that had it first.
	first map[string]string
}

var (
	// embedded finds the files and the units in an Ignition config.
	embedded = regexp.MustCompile(`"data:[^"]*"|"contents": "(?:[^"\\]|\\.)*"`)
	// block finds them in a Butane config.
	block = regexp.MustCompile(`(?m)(?:^ {8}inline: \|\n(?:(?: {10}.*)?\n)+|^ {6}contents: \|\n(?:(?: {8}.*)?\n)+)`)
)

func (a *archive) text() []byte {
	var out txtar.Archive
	for _, file := range a.files {
		out.Files = append(out.Files, a.entries(file.Name, file.Data)...)
	}
	return txtar.Format(&out)
}

// entries indents JSON, and gives each file and unit in a config an entry of its own.
func (a *archive) entries(name string, data []byte) []txtar.File {
	var contents []txtar.File
	setAside := func(content []byte) string {
		label := fmt.Sprintf("(content %d)", len(contents)+1)
		contents = append(contents, txtar.File{Name: name + " " + label, Data: content})
		return label
	}
	var indented bytes.Buffer
	if json.Indent(&indented, data, "", "  ") == nil {
		data = embedded.ReplaceAllFunc(indented.Bytes(), func(match []byte) []byte {
			if unit, ok := bytes.CutPrefix(match, []byte(`"contents": `)); ok {
				return fmt.Appendf(nil, `"contents": %q`, setAside([]byte(unquote(unit))))
			}
			return fmt.Appendf(nil, "%q", setAside(decode(unquote(match))))
		})
	} else if strings.Contains(name, ".bu") {
		data = block.ReplaceAllFunc(data, func(match []byte) []byte {
			key, lines, _ := strings.Cut(string(match), "\n")
			indent := "\n  " + key[:len(key)-len(strings.TrimLeft(key, " "))]
			return []byte(key + " " + setAside([]byte(strings.ReplaceAll("\n"+lines, indent, "\n")[1:])) + "\n")
		})
	}
	entries := []txtar.File{{Name: name, Data: a.once(name, data)}}
	for _, content := range contents {
		entries = append(entries, a.entries(content.Name, content.Data)...)
	}
	return entries
}

// once gives a text itself the first time, and after that its place. A short text is quicker to read than to look up.
func (a *archive) once(name string, data []byte) []byte {
	const short = 100
	if earlier, repeated := a.first[string(data)]; repeated && len(data) > short {
		return []byte("the same as " + earlier + "\n")
	}
	a.first[string(data)] = a.example + ": " + name
	return data
}

func unquote(quoted []byte) (text string) {
	if err := json.Unmarshal(quoted, &text); err != nil {
		panic(err)
	}
	return text
}

func decode(url string) []byte {
	data := must.Get(dataurl.DecodeString(url)).Data
	if compressed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		return must.Get(io.ReadAll(compressed))
	}
	return data
}
