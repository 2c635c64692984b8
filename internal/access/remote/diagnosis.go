package remote

// A Diagnosis is what a machine shows of why its etcd does not serve.
type Diagnosis struct {
	// Damaged is true if etcd fails because its database or its log is corrupt.
	Damaged bool
	// CommitIndex is that of an etcd that has had no quorum since it started, or else 0.
	CommitIndex uint64
}
