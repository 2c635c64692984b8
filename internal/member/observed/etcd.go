package observed

import (
	"net"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Target is the client port of one member.
type Target struct {
	Member string
	// Host is a name or an address on the private network.
	Host string
	Port int
	// IsOtherPort is true if it is not the client port after all, but the agent's or the peers'.
	IsOtherPort bool
	// SSHHost is where ssh finds the machine, if that is known, and KnownAs the
	// name that its host key is known by, if that is another.
	SSHHost, KnownAs string
}

// Address is the host and port.
func (t Target) Address() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// Status is what a member's etcd says of itself.
type Status struct {
	// Leader is 0 if it knows of none.
	ClusterID, MemberID, Leader member.ID
	IsLearner                   bool
	Version                     string
	Revision                    int64
	RaftIndex, RaftAppliedIndex uint64
	// DBSizeQuota is 0 if it does not tell, and negative if it has none.
	DBSize, DBSizeInUse, DBSizeQuota int64
	// StorageSeries is the series that can read its data, and DowngradeTo that of a downgrade which
	// is under way. Each is the minor version, and 0 from etcd 3.5, which tells neither.
	StorageSeries, DowngradeTo int
	// Alarms are the whole cluster's, as this member knows them.
	Alarms []Alarm
}

// An Alarm is raised by one member, and stops writes on all.
type Alarm struct {
	Kind     string    `json:"kind"`
	MemberID member.ID `json:"memberID"`
}

// A Peer is an entry of a member's own list.
type Peer struct {
	// ID is not read from the list that the peer port gives, where it is a number.
	ID                   member.ID `json:"-"`
	Name                 string
	PeerURLs, ClientURLs []string
	IsLearner            bool
}
