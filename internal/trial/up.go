package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/network"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

// A guest's memory. Both systems' launchers give the default, and coreos-assembler's tests the least.
const DefaultMemory, MinMemory = 2 << 30, 1 << 30

// Options are those of a new trial.
type Options struct {
	Dir string
	// Image and EtcdArchives take the place of downloads.
	Image        string
	EtcdArchives []string
	// Mirror and SigningKey are as in [download.Client].
	Mirror, SigningKey string
	// Memory is each guest's, in bytes.
	Memory uint64
	// Wait is how long the machines may take to boot. If it is 0, that depends on whether they are emulated.
	Wait time.Duration
	Log  io.Writer
}

// A draft is a trial that has yet to be started.
type draft struct {
	*Trial
	options Options
	// copies are those of the first file, and of any that the trial is to be changed to.
	copies []*fileCopy
	plan   network.Plan
	sshKey []byte
	cache  string
}

// Up boots a cluster, and returns once it is healthy. A trial whose boot fails stays, so that it can be looked into.
func Up(ctx context.Context, c *spec.Cluster, o Options) (*Trial, []Difference, error) {
	d, err := newDraft(o, c)
	if err == nil {
		err = d.fetch(ctx)
	}
	if err == nil {
		err = d.claim()
	}
	if err != nil {
		return nil, nil, err
	}
	machines, err := d.start(ctx)
	if err == nil {
		if err = d.found(ctx, machines); err != nil && ctx.Err() == nil && d.exists() {
			return nil, nil, d.leftRunning(err)
		}
	}
	if err != nil {
		return nil, nil, errors.Join(err, d.down())
	}
	return d.Trial, d.copies[0].differences, nil
}

// down leaves alone a trial that has taken this one's place, which its SSH key tells.
func (d *draft) down() error {
	// A full disk may have left only a part of the key.
	if key, _ := os.ReadFile(d.path(sshKeyFile)); !bytes.HasPrefix(d.sshKey, key) {
		d.logf("%s has another trial by now, which stays", d.Dir)
		return nil
	}
	return Down(d.Dir, d.Log)
}

func (d *draft) leftRunning(err error) error {
	return problem.New(problem.OneLine(err), "the trial is still there: look into it with "+d.Hint("console", "NAME")+
		", and remove it with "+d.Hint("down"))
}

// newDraft refuses what cannot work. It neither downloads nor writes anything.
func newDraft(o Options, clusters ...*spec.Cluster) (*draft, error) {
	d := &draft{Trial: &Trial{Dir: o.Dir, Log: o.Log}, options: o}
	if around := spec.TrialAround(o.Dir); around != "" && !d.exists() {
		return nil, problem.InFile(o.Dir, "is inside the trial in "+around, "name a directory outside that trial with --dir")
	}
	host, hostErr := qemu.FindHost()
	key, public, err := NewSSHKey()
	if err != nil {
		return nil, err
	}
	d.sshKey = key
	for _, c := range clusters {
		file, err := copyFile(c, host, public)
		if err == nil {
			err = file.validate(d.File())
		}
		if err != nil {
			return nil, err
		}
		d.copies = append(d.copies, file)
	}
	// The guests get the cards that any of the files needs, and the addresses of the first.
	if d.plan, err = d.plan.With(append(clusters, clusters[0])...); err != nil {
		return nil, err
	}
	for _, next := range clusters[1:] {
		if err := checkMoves(d.plan, clusters[0], next); err != nil {
			return nil, err
		}
	}
	d.plan.Names[registry.Host] = d.plan.Services

	d.cache, err = download.CacheDir()
	d.settings = settings{
		Arch: host.Arch, Accelerator: host.Accelerator, Firmware: host.Firmware, OS: clusters[0].OS, Memory: o.Memory,
		Containers: filepath.Join(d.cache, "containers"), Images: map[string]download.Digest{},
	}
	if err == nil && o.Image != "" {
		_, err = qemu.ImageSize(o.Image)
	}
	return d, errors.Join(hostErr, err, d.checkVacant(), d.checkRoom(uint64(len(d.plan.Guests))))
}

func (d *draft) fetch(ctx context.Context) (err error) {
	if d.settings.host().Emulates() {
		d.logf("warning: without KVM or HVF the guests are emulated, and take minutes to boot; on Linux, your user needs access to /dev/kvm")
	}
	var clusters []*spec.Cluster
	for _, file := range d.copies {
		clusters = append(clusters, file.original)
	}
	// etcd's image comes first, since a mistake about it should not show only after the larger download.
	if err := d.fetchEtcd(ctx, clusters, d.options.EtcdArchives); err != nil {
		return err
	}
	d.settings.Image, err = d.fetchSystem(ctx, clusters[0], d.options, d.cache)
	return err
}

// start fills the claimed directory, and powers on the members of the first file.
func (d *draft) start(ctx context.Context) ([]qemu.Machine, error) {
	certificate, key, err := registry.NewCertificate(time.Now())
	if err != nil {
		return nil, err
	}
	for path, content := range map[string][]byte{
		filepath.Join(d.Dir, ".gitignore"): []byte("*\n"), d.File(): d.copies[0].text(),
		d.path(sshKeyFile): d.sshKey, d.path(certificateFile): certificate, d.path(keyFile): key,
	} {
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
	}
	if err := errors.Join(err, d.copyProgram(), writeJSON(d.path(planFile), d.plan)); err != nil {
		return nil, err
	}
	return d.bootNewMembers(ctx)
}

// bootNewMembers gives a machine to each member of the trial's file that has none.
func (t *Trial) bootNewMembers(ctx context.Context) (machines []qemu.Machine, err error) {
	err = t.power(ctx, func() error {
		c, err := t.render(ctx)
		if err != nil {
			return err
		}
		for _, member := range c.Members {
			m := qemu.Machine{Name: member.Name}
			if t.has(m.RootDisk()) {
				continue
			}
			if err := t.install(ctx, c, m.Name); err != nil {
				return err
			}
			t.logf("%s: booting", m.Name)
			machines = append(machines, m)
		}
		return nil
	})
	return machines, err
}

func (t *Trial) bootTime() time.Duration {
	if t.settings.host().Emulates() {
		return 30 * time.Minute
	}
	return 10 * time.Minute
}

func (d *draft) bootLimit() time.Duration { return cmp.Or(d.options.Wait, d.bootTime()) }

func (d *draft) wait() string { return d.bootLimit().String() }

// found brings the booting machines their keys, and waits for a healthy cluster.
func (d *draft) found(ctx context.Context, machines []qemu.Machine) error {
	err := d.apply(ctx, machines, d.Log, "--wait", d.wait())
	if _, shown := errors.AsType[problem.Problem](err); err == nil || shown || ctx.Err() != nil {
		return err
	}
	// Of a machine that takes logins, apply has said more than its console would.
	for _, m := range machines {
		if !d.takesLogins(ctx, m) {
			return d.failure(m, fmt.Sprintf("its machine is not up after %s", d.wait()))
		}
	}
	return err
}

func (t *Trial) takesLogins(ctx context.Context, m qemu.Machine) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := t.network().Connect(ctx, m.Name+":22")
	return err == nil && conn.Close() == nil
}
