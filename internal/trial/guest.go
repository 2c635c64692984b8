package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/control"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/network"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

func (t *Trial) plan() (plan network.Plan, err error) {
	err = readJSON(t.path(planFile), &plan)
	return plan, err
}

// guest finds one by its name, in any letter case. A member that has left the file keeps its guest.
func (t *Trial) guest(name string) (network.Guest, error) {
	plan, err := t.plan()
	if err != nil {
		return network.Guest{}, err
	}
	if g, ok := plan.Guest(strings.ToLower(name)); ok {
		return g, nil
	}
	var names []string
	for _, g := range plan.Guests {
		names = append(names, g.Name)
	}
	return network.Guest{}, problem.InFile(t.File(), "no member is named "+scalar.Quote(name), scalar.Suggest(name, names))
}

func portSocket(guest string, port int) string { return fmt.Sprintf("%s.port%d", guest, port) }

func (t *Trial) machine(g network.Guest) qemu.Machine {
	m := qemu.Machine{Name: g.Name, OS: t.settings.OS, Memory: t.settings.Memory}
	m.HasDataDisk = t.has(m.DataDisk())
	for _, i := range g.Order() {
		m.Ports = append(m.Ports, qemu.Port{MAC: g.Ports[i].MAC, Socket: portSocket(g.Name, i)})
	}
	return m
}

func (t *Trial) has(name string) bool {
	_, err := os.Stat(t.path(name))
	return err == nil
}

// additions make a guest look like the machine that the file describes, and let it pull from the trial's registry.
func additions(system spec.OS, m spec.Member, g network.Guest, certificate string) (files []butane.File) {
	add := func(path, format string, args ...any) {
		files = append(files, butane.File{Path: path, Mode: 0o644, Content: fmt.Sprintf(format, args...)})
	}
	if system == spec.Flatcar {
		add("/etc/docker/certs.d/"+registry.Host+"/trial.crt", "%s", certificate)
	} else {
		add("/etc/containers/certs.d/"+registry.Host+"/trial.crt", "%s", certificate)
		// Flatcar's image for QEMU does this by itself.
		add("/etc/systemd/system/serial-getty@.service.d/trial.conf",
			"[Service]\nExecStart=\nExecStart=-/usr/sbin/agetty --autologin core --noclear %%I $TERM\n")
	}
	for i, port := range g.Ports {
		if port.Name != "" {
			add(fmt.Sprintf("/etc/systemd/network/00-trial-%d.link", i), "[Match]\nPermanentMACAddress=%s\n\n[Link]\nName=%s\n", port.MAC, port.Name)
		}
	}
	if needsDataDisk(m) && m.DataDisk != "/dev/vdb" {
		add("/etc/udev/rules.d/70-trial.rules", `SUBSYSTEM=="block", ENV{DEVTYPE}=="disk", ATTR{serial}=="%s", SYMLINK+="%s"`+"\n",
			qemu.DataDiskSerial, strings.TrimPrefix(m.DataDisk, "/dev/"))
	}
	return files
}

// render brings the network and the configs up to date with the trial's file, for new machines.
func (t *Trial) render(ctx context.Context) (*spec.Cluster, error) {
	c, err := spec.Load(t.File())
	if err != nil {
		return nil, err
	}
	if c.OS != t.settings.OS {
		return nil, c.Problem("os", "is not "+string(t.settings.OS)+", which the trial's machines have", "try each system in a trial of its own")
	}
	if err := checkButane(c); err != nil {
		return nil, err
	}
	if _, err := t.network().Call(ctx, control.Refresh, ""); err != nil {
		return nil, err
	}
	var said strings.Builder
	if err := t.run(ctx, io.Discard, &said, "render"); err != nil {
		// Its warnings come again with apply, so only a failure is shown.
		fmt.Fprint(t.Log, said.String())
		return nil, err
	}
	return c, nil
}

// install gives a member of the rendered cluster a machine with blank disks, in place of any that it has.
func (t *Trial) install(ctx context.Context, c *spec.Cluster, name string) error {
	member, err := c.Member(name)
	if err != nil {
		return err
	}
	g, err := t.guest(name)
	config, configErr := os.ReadFile(filepath.Join(project.DefaultDir(c), "members", member.Name+".ign"))
	certificate, certificateErr := os.ReadFile(t.path(certificateFile))
	_, imageErr := qemu.ImageSize(t.settings.Image)
	if err := errors.Join(err, configErr, certificateErr, imageErr); err != nil {
		return err
	}
	m := t.machine(g)
	m.HasDataDisk = needsDataDisk(member)
	if err := daemon.Kill(t.path(m.PIDFile())); err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(t.path(m.RootDisk())), os.RemoveAll(t.path(m.DataDisk())),
		os.WriteFile(t.path(m.Config()), butane.Wrap(config, additions(c.OS, member, g, string(certificate))), 0o600))
	if err == nil {
		err = qemu.MakeDisks(t.path(""), m, t.settings.Image)
	}
	if err != nil {
		return err
	}
	return t.powerOn(ctx, m)
}

func (t *Trial) powerOn(ctx context.Context, m qemu.Machine) error {
	// A machine that was killed during its first boot makes a new host key too.
	if err := errors.Join(t.forgetHostKeys(), os.RemoveAll(t.path(m.Console()))); err != nil {
		return err
	}
	host := t.settings.host()
	cmd := exec.Command(host.Program(), host.Arguments(m)...)
	// Paths are then short enough for a socket, and have no comma.
	cmd.Dir = t.path("")
	err := daemon.Start(ctx, cmd, t.path(m.Log()), func() bool { return t.has(m.Console()) && daemon.Runs(t.path(m.PIDFile())) })
	if errors.Is(err, daemon.ErrEnded) {
		return t.failure(m, "QEMU does not start")
	} else if err != nil {
		return err
	}
	// The network's process learns of the guest at once, so that it can end it along with the directory.
	_, err = t.network().Call(ctx, control.Ping, "")
	return err
}

// checkStaysOn is for a command that does not watch the boot. QEMU opens the disks and the
// accelerator only after it has made the console's socket, and ends at once if it cannot.
func (t *Trial) checkStaysOn(ctx context.Context, m qemu.Machine) error {
	if await(ctx, time.Second, func() bool { return !daemon.Runs(t.path(m.PIDFile())) }) {
		return t.failure(m, "QEMU does not start")
	}
	return nil
}

// power runs a change to the machines, with the network up.
func (t *Trial) power(ctx context.Context, change func() error) error {
	unlock, err := t.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := t.startNetwork(ctx); err != nil {
		return err
	}
	return change()
}

// Start powers a member's machine on. A member that is new in the file gets one.
func (t *Trial) Start(ctx context.Context, name string) error {
	return t.power(ctx, func() error {
		g, err := t.guest(name)
		switch m := t.machine(g); {
		case err != nil || !t.has(m.RootDisk()):
			return t.replace(ctx, name)
		case daemon.Runs(t.path(m.PIDFile())):
			t.logf("%s is on already", m.Name)
		default:
			if err := t.powerOn(ctx, m); err != nil {
				return err
			}
			if err := t.checkStaysOn(ctx, m); err != nil {
				return err
			}
			t.logf("%s is booting", m.Name)
		}
		return nil
	})
}

// Wipe erases a member's disks, and boots it from a newly rendered config.
func (t *Trial) Wipe(ctx context.Context, name string) error {
	return t.power(ctx, func() error { return t.replace(ctx, name) })
}

func (t *Trial) replace(ctx context.Context, name string) error {
	c, err := t.render(ctx)
	if err == nil {
		err = t.install(ctx, c, name)
	}
	m := qemu.Machine{Name: strings.ToLower(name)}
	if err == nil {
		err = t.checkStaysOn(ctx, m)
	}
	if err == nil {
		t.logf("%s is booting with blank disks; %s makes it a member", m.Name,
			problem.Command([]string{"etcdgen", "apply", t.File(), "--wait", fmt.Sprintf("%.0fm", t.bootTime().Minutes())}))
	}
	return err
}

// Kill cuts a machine's power: what it has not written to its disks is lost.
func (t *Trial) Kill(name string) error {
	g, err := t.guest(name)
	if err == nil {
		err = daemon.Kill(t.path(t.machine(g).PIDFile()))
	}
	if err == nil {
		t.logf("%s is off; %s powers it on", g.Name, t.Hint("start", g.Name))
	}
	return err
}

// Isolate drops all of a machine's traffic. It keeps running, and its links stay up.
func (t *Trial) Isolate(ctx context.Context, name string) error {
	g, err := t.guest(name)
	if err == nil {
		_, err = t.network().Call(ctx, control.Isolate, g.Name)
	}
	if err == nil {
		t.logf("%s is cut off; %s connects it again", g.Name, t.Hint("heal", g.Name))
	}
	return err
}

// Heal ends [Trial.Isolate].
func (t *Trial) Heal(ctx context.Context, name string) error {
	g, err := t.guest(name)
	if err == nil {
		_, err = t.network().Call(ctx, control.Heal, g.Name)
	}
	if err == nil {
		t.logf("%s is connected", g.Name)
	}
	return err
}
