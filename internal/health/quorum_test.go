package health

import (
	"fmt"
	"strings"
	"testing"
)

func TestARemovalIsAdvisedOnlyWhereItEndsTheRefusal(t *testing.T) {
	reportOf := func(serving, down int) *Report {
		r := &Report{Quorum: true}
		for i := range serving + down {
			m := Member{Name: fmt.Sprint("m", i+1), State: Voter, Votes: true}
			if i >= serving {
				m.State = Unhealthy
			}
			r.Members = append(r.Members, m)
		}
		return r
	}
	for name, check := range map[string]func(*Report) error{
		"stop":       func(r *Report) error { return r.CheckStop("m1") },
		"brief stop": func(r *Report) error { return r.CheckBriefStop("m1") },
		"removal":    func(r *Report) error { return r.CheckRemoval("m1") },
		"reset":      func(r *Report) error { return r.CheckReset("m1") },
		"two resets": func(r *Report) error { return r.CheckReset("m1", "m2") },
	} {
		for serving := 2; serving <= 5; serving++ {
			for down := 1; down < serving; down++ {
				err, helps := check(reportOf(serving, down)), check(reportOf(serving, 0)) == nil
				if err != nil && strings.Contains(err.Error(), "member remove") != helps {
					t.Errorf("a %s, with %d serving and %d down: %v", name, serving, down, err)
				}
			}
		}
	}
}
