//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

var openJournal = sync.OnceValues(func() (*os.File, error) {
	return os.OpenFile(layout.Journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
})

func record(unit, text string) {
	if journal, err := openJournal(); err == nil {
		fmt.Fprintf(journal, "%s %s: %s\n", time.Now().UTC().Format(layout.JournalTime), unit, text)
	}
}

// journalPipe records each line written to it, until its last writer has gone.
func journalPipe(unit string) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer r.Close()
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, 1<<24)
		for lines.Scan() {
			record(unit, lines.Text())
		}
	}()
	return w, nil
}

// journalctl shows the current boot.
func journalctl(args []string) error {
	flags := pflag.NewFlagSet("journalctl", pflag.ContinueOnError)
	units := flags.StringArrayP("unit", "u", nil, "")
	count := flags.IntP("lines", "n", -1, "")
	format := flags.StringP("output", "o", "short", "")
	follow := flags.BoolP("follow", "f", false, "")
	flags.BoolP("boot", "b", false, "")
	flags.BoolP("quiet", "q", false, "")
	flags.Bool("no-pager", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("the fake does not know %s", flags.Arg(0))
	}
	text, err := os.ReadFile(layout.Journal)
	if err != nil {
		return err
	}
	shown := linesOf(string(text), *units, *format)
	if *count >= 0 {
		shown = shown[max(0, len(shown)-*count):]
	}
	fmt.Print(strings.Join(shown, ""))
	for seen := len(text); *follow && err == nil; seen = len(text) {
		time.Sleep(100 * time.Millisecond)
		if text, err = os.ReadFile(layout.Journal); err == nil {
			fmt.Print(strings.Join(linesOf(string(text[seen:]), *units, *format), ""))
		}
	}
	return err
}

func linesOf(text string, units []string, format string) (shown []string) {
	for line := range strings.Lines(text) {
		head, message, _ := strings.Cut(line, ": ")
		_, unit, _ := strings.Cut(head, " ")
		if len(units) > 0 && !slices.ContainsFunc(units, func(pattern string) bool {
			matched, _ := path.Match(unitName(pattern), unit)
			return matched
		}) {
			continue
		}
		if format == "cat" {
			line = message
		}
		shown = append(shown, line)
	}
	return shown
}
