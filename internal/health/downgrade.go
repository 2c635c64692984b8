package health

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

// A Downgrade is one that etcd has enabled. No member without data can join until it ends.
type Downgrade struct {
	// To is a series, such as "3.6".
	To string `json:"to"`
}

// DowngradesTo reports whether a downgrade to that release's series is under way.
func (r *Report) DowngradesTo(v etcdconfig.Version) bool {
	return r.Downgrade != nil && r.Downgrade.To == v.Series()
}

func (a *assessment) addDowngrade() {
	telling := slices.DeleteFunc(slices.Clone(a.answers), func(s Answer) bool { return s.status().StorageSeries == 0 })
	to := etcdconfig.Version{Minor: bestReference(telling, a.ClusterID).status().DowngradeTo}
	if to.Minor == 0 {
		return
	}
	a.Downgrade = &Downgrade{to.Series()}
	effect := ", which cancels it, since this file does not ask for it"
	if want := a.cluster.Etcd; want.VersionNamed && want.Version.Minor == to.Minor {
		effect = " unless that is still running; it finishes the downgrade, or cancels it if a member is down"
	}
	a.add(act(startMember, "", a.Downgrade.String(), runApply, effect))
}

func (d Downgrade) String() string {
	return "a downgrade to " + d.To + " is under way, and no member can join until it ends"
}
