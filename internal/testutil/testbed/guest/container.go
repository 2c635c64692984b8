//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// A container sees its image, its volumes and the variables named for it, and
// under podman the proxy variables too. Its command is process 1 and, as under docker, outlives a
// client that is killed.
type container struct {
	Image   string
	User    int
	Volumes []string
	Env     []string
}

func containerDir(name string) string { return filepath.Join("/run/containers", name) }

// runContainer is both run and exec, which runs a second container like the first.
func runContainer(verb string, args []string) error {
	flags := pflag.NewFlagSet(verb, pflag.ContinueOnError)
	flags.SetInterspersed(false)
	name := flags.String("name", "container-"+strconv.Itoa(os.Getpid()), "")
	user := flags.StringP("user", "u", "0", "")
	volumes := flags.StringArrayP("volume", "v", nil, "")
	env := flags.StringArrayP("env", "e", nil, "")
	remove := flags.Bool("rm", verb == "exec", "")
	interactive := flags.BoolP("interactive", "i", false, "")
	network := flags.String("network", "", "")
	// The lab checks what these do.
	for _, ignored := range []string{"log-driver", "oom-score-adj", "cpu-shares", "ulimit"} {
		flags.String(ignored, "", "")
	}
	passProxy := false
	if filepath.Base(os.Args[0]) == "podman" && verb == "run" {
		flags.BoolVar(&passProxy, "http-proxy", true, "")
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() < 2 {
		return errors.New("the fake needs an image or a container, and a command")
	}

	for _, volume := range *volumes {
		source, _, _ := strings.Cut(volume, ":")
		if _, err := os.Readlink(source); err == nil && strings.HasSuffix(volume, "z") && filepath.Base(os.Args[0]) == "podman" {
			return fmt.Errorf("under SELinux the container could not read %s, since z relabels only the link", source)
		}
	}

	c := container{Image: flags.Arg(0), Volumes: *volumes}
	var err error
	if c.User, err = strconv.Atoi(strings.Split(*user, ":")[0]); err != nil {
		return err
	}
	if verb == "exec" {
		if runningContainer(flags.Arg(0)) == nil {
			return fmt.Errorf("container %s is not running", flags.Arg(0))
		}
		c, err = readContainer(flags.Arg(0))
		*network = "host"
	} else if _, missing := os.Stat(imagePath(c.Image)); missing != nil {
		err = pull(c.Image)
	}
	if err != nil {
		return err
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); passProxy && strings.HasSuffix(strings.ToLower(name), "_proxy") {
			c.Env = append(c.Env, variable)
		}
	}
	for _, variable := range *env {
		if value, set := os.LookupEnv(variable); set {
			variable += "=" + value
		}
		c.Env = append(c.Env, variable)
	}
	if err := c.create(*name); err != nil {
		return err
	}
	if *remove {
		defer func() { _ = os.RemoveAll(containerDir(*name)) }()
	}

	cmd := self("container", append([]string{*name}, flags.Args()[1:]...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	if *network != "host" {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
	}
	if *interactive {
		cmd.Stdin = os.Stdin
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	pidFile := filepath.Join(containerDir(*name), "pid")
	if err := os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)), 0o644); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	_ = cmd.Wait()
	return statusOf(cmd.ProcessState)
}

func (c container) create(name string) error {
	if err := os.Mkdir(containerDir(name), 0o755); err != nil {
		return fmt.Errorf("the container name %s is in use: %w", name, err)
	}
	spec, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(containerDir(name), "spec"), spec, 0o600)
}

func readContainer(name string) (c container, err error) {
	spec, err := os.ReadFile(filepath.Join(containerDir(name), "spec"))
	if err == nil {
		err = json.Unmarshal(spec, &c)
	}
	return c, err
}

// enterContainer runs in the container's new namespaces.
func enterContainer(args []string) error {
	c, err := readContainer(args[0])
	if err != nil {
		return err
	}
	// On a tmpfs of this namespace, so that removing a container cannot reach
	// into its volumes.
	const root = "/mnt"
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(root+"/etc", 0o755), os.Mkdir(root+"/tmp", 0o777),
		os.Chmod(root+"/tmp", 0o777)); err != nil {
		return err
	}
	// The real runtimes copy these files too: later changes do not show.
	for _, path := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		text, _ := os.ReadFile(path)
		if err := os.WriteFile(root+path, text, 0o644); err != nil {
			return err
		}
	}
	for _, mount := range append([]string{imagePath(c.Image) + ":/usr/local/bin:ro", "/dev:/dev"}, c.Volumes...) {
		if err := bind(root, mount); err != nil {
			return err
		}
	}
	// Its own, or etcd's metrics would be those of the machine's first process.
	if err := errors.Join(os.Mkdir(root+"/proc", 0o555), syscall.Mount("proc", root+"/proc", "proc", 0, "")); err != nil {
		return err
	}
	if err := enterRoot(root); err != nil {
		return err
	}
	if err := switchUser(c.User); err != nil {
		return err
	}
	return become(args[1:], append(c.Env, "PATH=/usr/local/bin"))
}

// runningContainer returns the container's process, or nil.
func runningContainer(name string) *os.Process {
	text, _ := os.ReadFile(filepath.Join(containerDir(name), "pid"))
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil
	}
	process, err := os.FindProcess(pid)
	if err != nil || process.Signal(syscall.Signal(0)) != nil {
		return nil
	}
	return process
}

// stopContainer sends a signal, and SIGKILL after the time allowed.
func stopContainer(name string, first syscall.Signal, allowed time.Duration) error {
	if _, err := os.Stat(containerDir(name)); err != nil {
		return fmt.Errorf("no such container: %s", name)
	}
	process := runningContainer(name)
	if process == nil {
		return nil
	}
	deadline := time.Now().Add(allowed)
	for next := first; process.Signal(next) == nil; time.Sleep(10 * time.Millisecond) {
		next = 0
		if time.Now().After(deadline) {
			next = syscall.SIGKILL
		}
	}
	return nil
}
