//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Control is the supervisor's side of systemctl.
type Control struct{ all *supervisor }

// A Job is one verb for one unit.
type Job struct {
	Verb, Unit string
	NoBlock    bool
}

// Do carries out a job and reports the unit's properties.
func (c *Control) Do(job Job, properties *map[string]string) error {
	all := c.all
	state := status{ActiveState: "inactive", SubState: "dead", Result: "success"}
	if s := all.service(job.Unit); s != nil {
		s.update(func() { state = s.status })
	}
	load := "loaded"
	if _, err := readUnit(job.Unit); err != nil {
		load = "not-found"
	}
	*properties = map[string]string{
		"Id": job.Unit, "LoadState": load, "UnitFileState": fileState(job.Unit),
		"ActiveState": state.ActiveState, "SubState": state.SubState, "Result": state.Result,
		"InvocationID": state.InvocationID, "NRestarts": strconv.Itoa(state.NRestarts),
		"ConsistsOf": strings.Join(all.dependents(job.Unit, "PartOf"), " "),
	}
	switch job.Verb {
	case "show":
		return nil
	case "daemon-reload":
		all.mu.Lock()
		defer all.mu.Unlock()
		clear(all.files)
		return nil
	}
	if load != "loaded" && state.ActiveState == "inactive" {
		return fmt.Errorf("unit %s not found", job.Unit)
	}
	if job.Verb == "try-restart" && state.ActiveState == "inactive" {
		return nil
	}
	var dependents []string
	if job.Verb != "start" {
		dependents = all.stopDependents(job.Unit, "Requires", "PartOf")
		all.stop(job.Unit)
	}
	if job.Verb == "stop" {
		return nil
	}
	all.launch(job.Unit)
	for _, name := range dependents {
		all.launch(name)
	}
	if job.NoBlock {
		return nil
	}
	return all.start(context.Background(), job.Unit)
}

type systemctlOptions struct {
	now, quiet, noBlock, valueOnly bool
	properties                     []string
}

func systemctl(args []string) error {
	var o systemctlOptions
	flags := pflag.NewFlagSet("systemctl", pflag.ContinueOnError)
	flags.BoolVar(&o.now, "now", false, "")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "")
	flags.BoolVar(&o.noBlock, "no-block", false, "")
	flags.BoolVar(&o.valueOnly, "value", false, "")
	flags.StringSliceVarP(&o.properties, "property", "p", nil, "")
	flags.Bool("no-pager", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("no verb")
	}
	units := flags.Args()[1:]
	if flags.Arg(0) == "daemon-reload" {
		units = []string{""}
	}
	var errs []error
	for _, name := range units {
		errs = append(errs, o.do(flags.Arg(0), unitName(name)))
	}
	return errors.Join(errs...)
}

func unitName(name string) string {
	if filepath.Ext(name) == "" {
		return name + ".service"
	}
	return name
}

func (o systemctlOptions) do(verb, name string) error {
	switch verb {
	case "start", "stop", "restart", "try-restart", "daemon-reload":
		if err := needRoot(); err != nil {
			return err
		}
		_, err := call(Job{verb, name, o.noBlock})
		return err
	case "enable", "disable":
		if err := errors.Join(install(name, verb == "enable"), o.do("daemon-reload", "")); err != nil || !o.now {
			return err
		}
		return o.do(map[string]string{"enable": "start", "disable": "stop"}[verb], name)
	case "reset-failed":
		// Nothing is counted against a start limit.
		return needRoot()
	}
	properties, err := call(Job{Verb: "show", Unit: name})
	if err != nil {
		return err
	}
	switch verb {
	case "is-active":
		return o.answer(properties["ActiveState"], "active", 3)
	case "is-failed":
		return o.answer(properties["ActiveState"], "failed", 1)
	case "is-enabled":
		return o.answer(properties["UnitFileState"], "enabled", 1)
	case "status":
		return errors.Join(o.answer(properties["ActiveState"], "active", 3), journalctl([]string{"-u", name, "-n", "10"}))
	case "show":
		return o.show(properties)
	}
	return fmt.Errorf("the fake does not know %s", verb)
}

func (o systemctlOptions) answer(got, want string, otherwise exitStatus) error {
	if !o.quiet {
		fmt.Println(got)
	}
	if got != want {
		return otherwise
	}
	return nil
}

func (o systemctlOptions) show(properties map[string]string) error {
	// systemd too ignores the order that they were asked in.
	for _, key := range slices.Sorted(slices.Values(o.properties)) {
		value, known := properties[key]
		if !known {
			return fmt.Errorf("the fake does not know the property %s", key)
		}
		if !o.valueOnly {
			value = key + "=" + value
		}
		fmt.Println(value)
	}
	return nil
}

func call(job Job) (properties map[string]string, err error) {
	client, err := rpc.Dial("unix", controlSocket)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	err = client.Call("Control.Do", job, &properties)
	return properties, err
}

func fileState(name string) string {
	if slices.Contains(wantedBy("*"), name) {
		return "enabled"
	}
	return "disabled"
}

// install makes the links that the unit's file names, or removes all links to it.
func install(name string, enable bool) error {
	file, err := readUnit(name)
	if err != nil {
		return err
	}
	if !enable {
		links, _ := filepath.Glob(filepath.Join(unitDir, "*.wants", name)) // the pattern is valid
		for _, link := range links {
			err = errors.Join(err, os.Remove(link))
		}
		return err
	}
	for _, target := range file.list("WantedBy") {
		link := filepath.Join(unitDir, target+".wants", name)
		err = errors.Join(err, os.RemoveAll(link), os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(filepath.Join(unitDir, name), link))
	}
	return err
}
