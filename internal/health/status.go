package health

import (
	"context"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A View is a cluster seen once, by its client ports alone.
type View struct {
	*Observer
	Route  *route.Route
	Report *Report
}

// Look chooses a route and asks every member, all within the time-out. The
// caller closes the view.
func Look(ctx context.Context, store secrets.Store, s *secrets.Secrets, via route.Via, timeout time.Duration) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := store.Cluster
	evidence, err := ReadEvidence(store, s)
	if err != nil {
		return nil, err
	}
	endpoints := Endpoints(c)
	way, err := route.Open(ctx, c, via, Targets(endpoints))
	if err != nil {
		return nil, err
	}
	observer, err := NewObserver(way.Dialer, s, timeout)
	if err != nil {
		defer way.Close()
		return nil, err
	}
	report := Assess(c, observer.Observe(ctx, endpoints), evidence)
	report.Via = way.Via
	return &View{observer, way, report}, nil
}
