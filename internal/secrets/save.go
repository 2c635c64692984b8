package secrets

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/gitignore"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const ignoreRules = "# Clear-text keys stay out of git; files encrypted with age may go in.\n*\n!.gitignore\n!*.yaml.age\n"

// Keep stores s if the cluster has no secrets, and returns the stored ones: of
// several first renders at once, one wins. It also brings the file's encryption
// and the lock file up to date. Where all is in order it writes nothing.
//
// With a [LockWriteError], the secrets are stored and returned all the same.
func (st Store) Keep(s *Secrets) (*Secrets, error) {
	kept, err := st.keepFile(s)
	if err != nil {
		return nil, err
	}
	return kept, st.advanceLock(kept)
}

func (st Store) keepFile(s *Secrets) (*Secrets, error) {
	switch f, err := st.find(); {
	case err == nil && (st.fromPipe() || st.upToDate(f)):
		return f.Secrets, nil
	case err != nil && !errors.Is(err, ErrNone):
		return nil, err
	}
	unlock, err := st.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	f, err := st.find()
	if errors.Is(err, ErrNone) {
		f, err = found{Secrets: s}, nil
	}
	if err != nil {
		return nil, err
	}
	return f.Secrets, st.rewrite(f)
}

// Update changes the secrets under a lock, and keeps the earlier ones beside
// them. If they are not the current ones, or change fails, they stay as they were.
//
// With a [LockWriteError], the secrets are changed and returned all the same.
func (st Store) Update(change func(*Secrets) error) (*Secrets, error) {
	if _, err := st.find(); err != nil {
		return nil, err
	}
	if err := st.CheckWritable(); err != nil {
		return nil, err
	}
	unlock, err := st.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	f, err := st.find()
	if err != nil {
		return nil, err
	}
	if err := st.CheckFresh(f.Secrets); err != nil {
		return nil, err
	}
	if err := st.rewrite(f); err != nil {
		return nil, err
	}
	// First, so that the lock file still suits the secrets if the power fails between the two.
	// A failure is reported below, where it matters.
	_ = st.advanceLock(f.Secrets)
	lock, err := st.readLock()
	if err != nil {
		return nil, err
	}
	earlier, later := f.Secrets, *f.Secrets
	later.Seed = slices.Clone(earlier.Seed)
	if err := change(&later); err != nil {
		return nil, err
	}
	if _, err := parse(st.Path(), later.marshal()); err != nil {
		return nil, errors.New("the change would leave secrets that cannot be read, which is a bug; nothing was changed")
	}
	later.addPredecessors(earlier.Hash())
	if !lock.belongsTo(&later) {
		return nil, problem.InFile(st.LockPath(), "names the CA that this step drops, and cannot be written",
			"make its directory writable, and run the command again")
	}
	if err := st.write(previous(st.Path()), earlier); err != nil {
		return nil, err
	}
	if err := st.write(st.Path(), &later); err != nil {
		return nil, err
	}
	return &later, st.advanceLock(&later)
}

// Replace is [Store.Update] with secrets that were worked out from before, unless those have changed since.
func (st Store) Replace(before, after *Secrets) error {
	_, err := st.Update(func(s *Secrets) error {
		if !s.Equal(before) {
			return problem.InFile(st.Path(), "another run changed the secrets meanwhile, so this one changed nothing",
				"see their current state with `etcdgen certs list`")
		}
		*s = *after
		return nil
	})
	// Callers write the lock file again, and warn of it then.
	if _, lockIsBehind := errors.AsType[LockWriteError](err); lockIsBehind {
		return nil
	}
	return err
}

// previous is where the earlier version of the file at path is kept.
func previous(path string) string {
	plain, encrypted := strings.CutSuffix(path, encryptedSuffix)
	if encrypted {
		return plain + ".previous" + encryptedSuffix
	}
	return plain + ".previous"
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// leftovers are the files that must be gone once the secrets are at Path.
func (st Store) leftovers() []string {
	other := st.otherPath()
	return []string{atomicfile.Temp(previous(other)), previous(other), atomicfile.Temp(other), other}
}

// upToDate reports whether the secrets are stored only where and how the cluster file says.
func (st Store) upToDate(f found) bool {
	return f.asWanted && !slices.ContainsFunc(st.leftovers(), exists)
}

// rewrite stores the secrets where and how the cluster file says. It writes before
// it deletes, so a run that is interrupted leaves a whole copy.
func (st Store) rewrite(f found) error {
	if err := cmp.Or(st.checkListIsCurrent(f), st.checkOtherForm(f.Secrets)); err != nil {
		return err
	}
	if !f.asWanted {
		if err := st.carryPrevious(); err != nil {
			return err
		}
		if err := st.write(st.Path(), f.Secrets); err != nil {
			return err
		}
	}
	for _, path := range st.leftovers() {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// carryPrevious stores the earlier version as the current one is about to be.
func (st Store) carryPrevious() error {
	for _, path := range []string{previous(st.Path()), previous(st.otherPath())} {
		f, err := st.read(path)
		if err != nil {
			continue // absent, or of no use to this identity
		}
		return st.write(previous(st.Path()), f.Secrets)
	}
	return nil
}

// checkOtherForm makes sure that the copy about to be deleted is only a copy.
func (st Store) checkOtherForm(s *Secrets) error {
	other, err := st.read(st.otherPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !s.Equal(other.Secrets) {
		return problem.InFile(st.otherPath(), "differs from "+st.Path(), "move away the one that is out of date")
	}
	if target, err := os.Readlink(st.otherPath()); err == nil {
		return problem.InFile(st.otherPath(), "is a link, so the file behind it would stay as it is, beside "+st.Path(),
			"name "+target+" with --secrets instead")
	}
	return nil
}

func (st Store) write(path string, s *Secrets) (err error) {
	text := s.marshal()
	if st.encrypts() {
		if text, err = st.encrypt(text); err != nil {
			return err
		}
	}
	// Replacing a link would leave the file that the user backs up out of date.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicfile.Write(path, text, 0o600)
}

// lock makes the directory, and waits until no other process changes these secrets.
func (st Store) lock() (unlock func(), err error) {
	dir, name := filepath.Split(st.plainPath())
	dir = filepath.Clean(dir)
	// A directory that the user named and already had is not ours to hide from git.
	ours := st.File == "" || !exists(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, ".etcdgen.lock"))
	if err := lock.Lock(); err != nil {
		return nil, problem.InFile(dir, "cannot lock "+name+": "+problem.Cause(err),
			"check that you may write to this directory")
	}
	unlock = func() { _ = lock.Unlock() } // exiting releases it too
	// Rules from before the secrets say nothing about them. Later edits are the user's choice.
	if ours && (!exists(st.Path()) || !exists(filepath.Join(dir, ".gitignore"))) {
		if err := gitignore.Ensure(dir, ignoreRules); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}
