package health

import (
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestNoSpaceGoesWithTheLastCorruptAlarmOnlyWhereEtcdWouldForgetIt(t *testing.T) {
	first, second := observed.Alarm{Kind: Corrupt, MemberID: 1}, observed.Alarm{Kind: Corrupt, MemberID: 2}
	full := observed.Alarm{Kind: NoSpace, MemberID: 1}
	for _, c := range []struct {
		version      string
		chosen, want []observed.Alarm
	}{
		{"3.5.36", []observed.Alarm{first, second}, []observed.Alarm{full, first, second}},
		{"3.5.36", []observed.Alarm{first}, []observed.Alarm{first}},
		{"3.5.36", []observed.Alarm{full}, nil},
		{"3.6.17", []observed.Alarm{full}, []observed.Alarm{full}},
		{"3.6.17", []observed.Alarm{first, second}, []observed.Alarm{first, second}},
	} {
		r := &Report{Members: []Member{{Version: c.version}}, Alarms: []observed.Alarm{first, second, full}}
		if got := r.AlarmsToClear(func(a observed.Alarm) bool { return slices.Contains(c.chosen, a) }); !slices.Equal(got, c.want) {
			t.Errorf("on %s, %v gives %v", c.version, c.chosen, got)
		}
	}
}
