package doctor

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// WriteBundle saves a .tar.gz for a bug report. It has no key, no login and none of etcd's data.
func WriteBundle(
	ctx context.Context, f *fleet.Fleet, path string, report *Report, status *health.Report, version string,
) error {
	clusterFile, err := withoutRemarks(f.Cluster.File)
	if err != nil {
		return err
	}
	files := map[string]string{
		"version.txt": version + "\n", "doctor.json": indented(report), "status.json": indented(status),
		"cluster.yaml": clusterFile,
	}
	for _, m := range f.Machines.Reached() {
		collected, err := m.Session.Collect(ctx, ownUnits(f, m.Member)...)
		if err != nil {
			collected = map[string]string{"error.txt": err.Error() + "\n"}
		}
		for name, text := range collected {
			if name == "journal.txt" {
				text = withoutRequests(text)
			}
			files[m.Name+"/"+name] = text
		}
	}
	archive, err := pack(f.Cluster.Name+"-doctor/", files)
	if err == nil {
		err = atomicfile.Replace(path, archive, 0o600)
	}
	if err != nil {
		return problem.InFile(path, "cannot write the bundle: "+problem.Cause(err), "choose a path in a directory of yours")
	}
	return nil
}

// ownUnits are the units that etcdgen gives the member. A unit of the user's may have a name like theirs, and print anything.
func ownUnits(f *fleet.Fleet, m spec.Member) (units []string) {
	// What can fail is the keys and the registry login, and the units are complete without them.
	machine, _ := render.New(f.Cluster, f.Secrets).Machine(m)
	for _, unit := range machine.Units {
		units = append(units, unit.Name)
	}
	return units
}

func indented[T *Report | *health.Report](report T) string {
	text, _ := json.MarshalIndent(report, "", "  ") // its fields all have a JSON form
	return string(text) + "\n"
}

var urlLogin = regexp.MustCompile(`(://)[^/\s]+@`)

func pack(directory string, files map[string]string) ([]byte, error) {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text := urlLogin.ReplaceAllString(files[name], "${1}REDACTED@")
		header := tar.Header{Name: directory + name, Mode: 0o600, Size: int64(len(text)), ModTime: time.Now()}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(text)); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return buffer.Bytes(), err
}

// withoutRemarks is the cluster file without what etcdgen ignores, since that may hold anything.
func withoutRemarks(file string) (string, error) {
	data, err := yamltext.ReadFile(file)
	if err != nil {
		return "", err
	}
	root, err := yamltext.Document(file, data)
	if err != nil {
		return "", err
	}
	for i := len(root.Content) - 2; i >= 0; i -= 2 {
		if strings.HasPrefix(root.Content[i].Value, "x-") {
			root.Content = slices.Delete(root.Content, i, i+2)
		}
	}
	text, err := yaml.Marshal(plainCopy(root))
	return string(text), err
}

// plainCopy has no comments, and each alias in full. The file is valid, so its aliases end.
func plainCopy(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return plainCopy(n.Alias)
	}
	plain := &yaml.Node{Kind: n.Kind, Style: n.Style, Value: n.Value}
	for _, child := range n.Content {
		plain.Content = append(plain.Content, plainCopy(child))
	}
	return plain
}
