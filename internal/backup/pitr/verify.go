package pitr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// clockSlack allows for clocks that differ a little, and for uploads while the store is being listed.
const clockSlack = 10 * time.Minute

// A Check says what [Catalog.Verify] is to prove.
type Check struct {
	Choice
	// All reads every snapshot and all changes of the history, and not only those of the point.
	All bool
	// The newest point must be no older than MaxAge at Now. It does not apply to a chosen one.
	MaxAge time.Duration
	Now    time.Time
	// Usable fails for a snapshot that a restore would refuse.
	Usable func(etcddb.Info) error
}

// Verify does all that a restore does before it touches a machine, and reports each point that passes.
func (c *Catalog) Verify(ctx context.Context, check Check, passed func(string)) error {
	check.Purpose = ToVerify
	point, err := c.Choose(ctx, check.Choice)
	if err != nil {
		return err
	}
	points := []s3store.Point{point}
	if check.All {
		points = point.History.Chains()
	}
	var failures []error
	for _, p := range points {
		result, err := c.verify(ctx, p, check.Usable)
		if err == nil {
			passed(result)
		} else if len(failures) == 0 || failures[len(failures)-1].Error() != err.Error() {
			failures = append(failures, err)
		}
	}
	if !check.At.IsZero() {
		return errors.Join(failures...)
	}
	if age := check.Now.Sub(point.Time); age > check.MaxAge {
		failures = append(failures, problem.New(
			fmt.Sprintf("the newest backup is %s old, which is more than %s", age.Round(time.Second), check.MaxAge),
			"`etcdgen status` says why the uploads have stopped"))
	} else if age < -clockSlack {
		failures = append(failures, problem.New(
			fmt.Sprintf("the newest backup is dated %s from now, so its age is not known", -age.Round(time.Second)),
			"check this machine's clock and the members'; `etcdgen status` says whether the uploads go on"))
	}
	return errors.Join(append(failures, point.History.Damage()...)...)
}

func (c *Catalog) verify(ctx context.Context, point s3store.Point, usable func(etcddb.Info) error) (string, error) {
	database, err := c.Rebuild(ctx, point)
	if err != nil {
		return "", err
	}
	defer database.Close()
	info, err := database.Snapshot()
	if err == nil {
		err = usable(info)
	}
	proof := fmt.Sprintf("it has the live cluster's hash at revision %d", database.Proven)
	if database.Proven == 0 {
		proof = "it has the checksum that etcd gave it"
	}
	return fmt.Sprintf("%s restores to %s, and %s", database, info, proof), err
}
