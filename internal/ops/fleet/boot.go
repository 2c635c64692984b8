package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
)

// The pause between two rounds of logins to machines that are not up yet grows from the one to the other.
const shortestBootPause, longestBootPause = 50 * time.Millisecond, 2 * time.Second

// logIn goes on trying the machines that are not up, for as long as [Options.Wait], and tells how far each has come.
func (ms *Machines) logIn(ctx context.Context) error {
	for _, m := range ms.cluster.Members {
		ms.results = append(ms.results, &loginResult{member: m})
	}
	wait := ms.options.Wait
	ms.mayBeInstalling = wait > 0 && ms.cluster.PXE != nil && !ms.cluster.LiveBoot()
	defer func() { ms.mayBeInstalling = false }()
	told := map[string]string{}
	for began := time.Now(); ; {
		if err := ms.findAll(ctx); err != nil || wait == 0 {
			return err
		}
		for _, r := range ms.results {
			if text := r.progress(); told[r.member.Name] != text {
				told[r.member.Name] = text
				ms.progress.Logf("%s: %s", r.member.Name, text)
			}
		}
		if !slices.ContainsFunc(ms.results, (*loginResult).mayComeUp) || time.Since(began) > wait {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(began)/10, shortestBootPause), longestBootPause)):
		}
	}
}

// mayComeUp is false for a host key that ssh refuses, since only a person can accept it.
func (r *loginResult) mayComeUp() bool {
	return r.machine == nil && !refusedHostKey(r.err)
}

func (r *loginResult) progress() string {
	switch {
	case r.machine != nil:
		return "is up"
	case r.mayComeUp():
		cause, _, _ := strings.Cut(r.err.Error(), "\n")
		return "waiting for its machine: " + cause
	}
	return "is up, but ssh does not accept its host key"
}

var errInstalling = errors.New("it is being installed")

// checkInstalled keeps ssh from learning the host key of an installer, for which it would then refuse the installed system.
func checkInstalled(ctx context.Context, login ssh.Login) error {
	login.Unverified = true
	stream, err := login.Start(ctx, "", "sh", "-c",
		"echo "+ssh.Ready+"; if test -e "+member.InstallerEnv+"; then echo yes; else echo no; fi")
	if err != nil {
		return err
	}
	defer stream.Close()
	defer stream.CloseWith(ctx)()
	if answer, _ := stream.ReadString('\n'); answer != "no\n" {
		return errInstalling
	}
	return nil
}
