//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// imageDir has a link into the registry for each image that was pulled.
const imageDir = "/var/lib/containers"

var minorVersion = regexp.MustCompile(`:v?(\d+\.\d+)\.\d+`)

// containerRuntime is podman and docker.
func containerRuntime(args []string) error {
	if err := needRoot(); err != nil {
		return err
	}
	if len(args) > 1 && args[0] == "image" {
		args = append([]string{"image " + args[1]}, args[2:]...)
	}
	if len(args) < 2 {
		return errors.New("too few arguments")
	}
	if args[0] == "run" || args[0] == "exec" {
		return runContainer(args[0], args[1:])
	}
	switch {
	case len(args) == 4 && args[0] == "inspect" && args[2] == "{{.State.Pid}}":
		return printPID(args[3])
	case args[0] == "load":
		return load(args[len(args)-1])
	case len(args) == 3 && args[0] == "tag":
		return tag(args[1], args[2])
	}
	flags := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	flags.BoolP("quiet", "q", false, "")
	force := flags.BoolP("force", "f", false, "")
	seconds := flags.IntP("time", "t", 10, "")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	name := flags.Arg(0)
	switch args[0] {
	case "pull", "image pull":
		return pull(name)
	case "image inspect", "image exists":
		_, err := os.Stat(imagePath(name))
		return err
	case "rmi":
		return os.Remove(imagePath(name))
	case "stop":
		return stopContainer(name, syscall.SIGTERM, time.Duration(*seconds)*time.Second)
	case "kill":
		return stopContainer(name, syscall.SIGKILL, 0)
	case "rm":
		if !*force && runningContainer(name) != nil {
			return fmt.Errorf("container %s is running", name)
		}
		return errors.Join(stopContainer(name, syscall.SIGKILL, 0), os.RemoveAll(containerDir(name)))
	}
	return fmt.Errorf("the fake does not know %s", args[0])
}

func imagePath(image string) string {
	return filepath.Join(imageDir, url.QueryEscape(image))
}

// pull takes the minor version from the tag; the patch level is the registry's.
func pull(image string) error {
	if _, err := os.Stat(layout.RegistryDown); err == nil {
		return fmt.Errorf("pull %s: the registry does not answer", image)
	}
	return addImage(image)
}

// load takes an "archive" that holds the name of an image.
func load(path string) error {
	if strings.Contains(path, ":") {
		return errors.New("podman takes a colon for the end of the path")
	}
	text, err := os.ReadFile(path)
	image := strings.TrimSpace(string(text))
	if err == nil {
		err = addImage(image)
	}
	if err == nil {
		fmt.Println("Loaded image:", image)
	}
	return err
}

func tag(from, to string) error {
	programs, err := os.Readlink(imagePath(from))
	if err != nil || from == to {
		return err
	}
	return errors.Join(os.RemoveAll(imagePath(to)), os.Symlink(programs, imagePath(to)))
}

func printPID(container string) error {
	process := runningContainer(container)
	if process == nil {
		return fmt.Errorf("no such container: %s", container)
	}
	fmt.Println(process.Pid)
	return nil
}

func addImage(image string) error {
	tag := minorVersion.FindStringSubmatch(image)
	if tag == nil || strings.Contains(image, "missing") {
		return fmt.Errorf("pull %s: manifest unknown", image)
	}
	programs, err := filepath.EvalSymlinks(filepath.Join(layout.Registry, tag[1]))
	if err != nil {
		return fmt.Errorf("pull %s: manifest unknown", image)
	}
	if err := os.Symlink(programs, imagePath(image)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
