// Package cluster tests what rendered members do together: real etcd, started
// by the members' own units and scripts, on the testbed.
package cluster
