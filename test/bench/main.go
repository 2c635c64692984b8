//go:build linux

// Command bench times whole runs of `etcdgen render`, each in a fresh directory,
// beside the same job done with the cfssl and butane programs on PATH.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

//go:embed pipeline.sh
var pipelineScript string

const domain = "etcd.example.internal"

type size struct{ members, clients, rounds int }

func main() {
	etcdgen := flag.String("etcdgen", "etcdgen", "the program to time, by an absolute path")
	flag.Parse()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "members\tclients\tetcdgen ms\tpeak MiB\toutput kB\tns/byte\tpipeline ms\ttimes faster\t")
	for _, s := range []size{{3, 1, 15}, {9, 1, 7}, {64, 1, 3}, {3, 1000, 1}} {
		row, err := compare(*etcdgen, s)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Fprintln(table, row)
	}
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}

// compare alternates the two, so that a change of load weighs on both.
func compare(etcdgen string, s size) (string, error) {
	root, err := os.MkdirTemp("", "etcdgen-bench")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(root) //nolint:errcheck // a temporary directory
	var ours, theirs []time.Duration
	var peak int64
	var dir string
	for range s.rounds {
		for range 3 {
			if dir, err = freshDirectory(root, s); err != nil {
				return "", err
			}
			took, memory, err := measure(dir, etcdgen, "render", "cluster.yaml", "--out", "out")
			if err != nil {
				return "", err
			}
			ours, peak = append(ours, took), max(peak, memory)
		}
		if err := writeTemplate(dir); err != nil {
			return "", err
		}
		took, _, err := measure(dir, "bash", "-c", pipelineScript, "pipeline.sh", "template.bu", domain,
			strconv.Itoa(s.members), strconv.Itoa(s.clients))
		if err != nil {
			return "", err
		}
		theirs = append(theirs, took)
	}
	output, err := bytesIn(filepath.Join(dir, "out"))
	return fmt.Sprintf("%d\t%d\t%.0f\t%.0f\t%d\t%.0f\t%.0f\t%.1f\t", s.members, s.clients,
		median(ours)/1e6, float64(peak)/1024, output/1000, median(ours)/float64(output), median(theirs)/1e6,
		median(theirs)/median(ours)), err
}

func freshDirectory(root string, s size) (string, error) {
	var text strings.Builder
	// The pipeline puts the keys into the configs, so both have that job.
	text.WriteString("name: bench\ndomain: " + domain + "\nplatform: vultr\ncerts: {delivery: embedded}\nmembers:\n")
	for i := range s.members {
		fmt.Fprintf(&text, "  - name: etcd-%d\n", i+1)
	}
	text.WriteString("clients:\n")
	for i := range s.clients {
		fmt.Fprintf(&text, "  - name: client-%d\n", i+1)
	}
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte(text.String()), 0o600)
}

// measure returns the wall time and the peak resident memory in KiB.
func measure(dir string, argv ...string) (time.Duration, int64, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	start := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("%s: %w\n%s", argv[0], err, output)
	}
	return time.Since(start), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, nil
}

// writeTemplate makes the pipeline's Butane template from a rendered member, so
// that both translate the same config.
func writeTemplate(dir string) error {
	rendered, err := os.ReadFile(filepath.Join(dir, "out/members/etcd-1.bu"))
	if err != nil {
		return err
	}
	text := strings.Replace(string(rendered), "ETCD_NAME=etcd-1", "ETCD_NAME=@NAME@", 1)
	pem := regexp.MustCompile(`(?s)inline: \|\n +-----BEGIN .*?-----END [A-Z ]+-----`)
	files := []string{"ca.pem", "@NAME@-server.pem", "@NAME@-server-key.pem", "@NAME@-peer.pem", "@NAME@-peer-key.pem"}
	if found := len(pem.FindAllString(text, -1)); found != len(files) {
		return fmt.Errorf("a member has %d certificates and keys, not %d", found, len(files))
	}
	text = pem.ReplaceAllStringFunc(text, func(string) string {
		file := files[0]
		files = files[1:]
		return "local: " + file
	})
	return os.WriteFile(filepath.Join(dir, "template.bu"), []byte(text), 0o600)
}

func bytesIn(dir string) (total int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	})
	return total, err
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
