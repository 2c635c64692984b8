// Package etcdctl runs the user's etcdctl against a cluster, by any route.
//
// etcdctl reaches each member through a proxy in this process, which gRPC takes from HTTPS_PROXY.
// So the URLs that etcd lists work from anywhere, and etcdctl needs no key: none is ever in a file.
package etcdctl

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/foreground"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Arguments are etcdctl's.
type Arguments []string

// own are those before a "--", after which etcdctl has values, or a program to run.
func (args Arguments) own() []string {
	if end := slices.Index(args, "--"); end >= 0 {
		return args[:end]
	}
	return args
}

// commands are those of etcdctl 3.5 to 3.7.
var commands = strings.Fields(`alarm auth check compaction completion defrag del downgrade elect endpoint get help lease lock
	make-mirror member move-leader options put role snapshot txn user version watch`)

// switches are the flags that may come before the command, and take no value.
var switches = strings.Fields("-h --help --debug --hex --insecure-discovery --insecure-skip-tls-verify --insecure-transport")

// command is the first word that is no flag and no flag's value. As in etcdctl, a start that no other command has is enough.
func (args Arguments) command() string {
	words := args.own()
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		flag := words[0]
		isBare := !strings.Contains(flag, "=") && (strings.HasPrefix(flag, "--") || len(flag) == 2)
		if words = words[1:]; isBare && !slices.Contains(switches, flag) && len(words) > 0 {
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return ""
	}
	matches := slices.DeleteFunc(slices.Clone(commands), func(name string) bool { return !strings.HasPrefix(name, words[0]) })
	if len(matches) != 1 {
		return ""
	}
	return matches[0]
}

func (args Arguments) has(flag string) bool {
	return slices.ContainsFunc(args.own(), func(arg string) bool { return arg == "--"+flag || strings.HasPrefix(arg, "--"+flag+"=") })
}

// isOn is for a switch, whose last value counts.
func (args Arguments) isOn(flag string) (on bool) {
	for _, word := range args.own() {
		if name, value, hasValue := strings.Cut(word, "="); name == "--"+flag {
			given, _ := strconv.ParseBool(value) // etcdctl refuses a wrong value
			on = given || !hasValue
		}
	}
	return on
}

// values are those of a flag that takes a list, and may be repeated.
func (args Arguments) values(flag string) (values []string) {
	words := args.own()
	for i, word := range words {
		if list, found := strings.CutPrefix(word, "--"+flag+"="); found {
			values = append(values, strings.Split(list, ",")...)
		} else if word == "--"+flag && i+1 < len(words) {
			values = append(values, strings.Split(words[i+1], ",")...)
		}
	}
	return values
}

// Check finds what would fail, before anything is decrypted or dialled.
func (args Arguments) Check() error {
	for _, flag := range []string{"cert", "key", "cacert"} {
		if args.has(flag) {
			return problem.New("--"+flag+" would have no effect, since etcdgen makes the connections",
				"to act as another client, give its directory with --credentials, before the --")
		}
	}
	// etcdctl verifies no certificate, so it must reach nothing but the proxy.
	for _, endpoint := range args.values("endpoints") {
		if bypassesProxy(endpoint) {
			return problem.New("the endpoint "+endpoint+" is on this machine, where etcdgen can neither verify it nor authenticate",
				"give a member's own URL, or leave --endpoints out")
		}
	}
	if _, err := exec.LookPath("etcdctl"); err != nil {
		return problem.New("etcdctl is not in PATH", "install that of etcd 3.5 or later on this machine")
	}
	return nil
}

// Run gives etcdctl's exit code.
func Run(ctx context.Context, f *fleet.Fleet, args Arguments) (code int, err error) {
	if len(f.Cluster.Endpoints()) == 0 {
		return 0, problem.New("the members' addresses are not known here", "get the lock file of the latest `etcdgen apply`")
	}
	// Finding the route and logging in must not use up etcdctl's own time. The proxy reports any failure.
	if !slices.Contains([]string{"", "completion", "help", "options", "version"}, args.command()) {
		_, _ = choose(ctx, f)
	}
	if err := checkListed(ctx, f, args); err != nil {
		return 0, err
	}
	var reported sync.Map
	p := &proxy{
		dial: func(ctx context.Context, address string) (net.Conn, error) {
			target, err := resolve(ctx, f, address)
			if err != nil {
				return nil, err
			}
			return f.Etcd.DialTLS(ctx, target)
		},
		// gRPC tries again and again.
		report: func(address string, err error) {
			who := cmp.Or(targetAt(f.Cluster, address).Member, address)
			if address == anyMember {
				who = "no member can be used"
			}
			if _, again := reported.LoadOrStore(address, true); !again {
				f.Progress.Logf("warning: %s: %s", who, problem.OneLine(err))
			}
		},
	}
	url, stop, err := p.start(ctx)
	if err != nil {
		return 0, err
	}
	defer stop()

	defaults := map[string]string{"dial-timeout": f.Progress.Timeout.String()}
	// A snapshot has no time limit unless one is set.
	if args.command() != "snapshot" {
		defaults["command-timeout"] = f.Progress.Timeout.String()
	}
	settings := map[string]string{
		"endpoints": args.endpoints(f.Cluster), "insecure-transport": "false", "insecure-skip-tls-verify": "true",
	}
	passwords := []string{p.login}
	if client := f.Store.Client; client != nil && client.Password != "" {
		settings["user"] = client.Name + ":" + client.Password
		passwords = append(passwords, client.Password)
	}
	cmd := exec.Command("etcdctl", args...)
	// Of two values of a variable, the later counts.
	cmd.Env = slices.Concat(args.variables(defaults), inherited(), args.variables(settings), []string{"HTTPS_PROXY=" + url})
	if args.debugs() {
		stderr := &redactor{to: os.Stderr, passwords: passwords}
		defer stderr.Close()
		// A program that `etcdctl lock` starts may keep the pipe open.
		cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	}
	return foreground.Run(cmd)
}

// variables leaves out what the arguments set, since etcdctl refuses to have both.
func (args Arguments) variables(flags map[string]string) (env []string) {
	for flag, value := range flags {
		if !args.has(flag) {
			env = append(env, variableOf(flag)+"="+value)
		}
	}
	return env
}

func variableOf(flag string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// inherited is the environment without what a shell may have set for another cluster, and without the identity.
func inherited() []string {
	dropped := []string{"HTTPS_PROXY", "NO_PROXY", secrets.IdentityVariable}
	for _, flag := range []string{
		"endpoints", "discovery-srv", "discovery-srv-name", "cacert", "cert", "key", "user", "password", "auth-jwt-token",
		"insecure-transport", "insecure-skip-tls-verify",
	} {
		dropped = append(dropped, variableOf(flag))
	}
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(dropped, strings.ToUpper(name))
	})
}
