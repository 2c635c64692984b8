// Package clients tests limits, revocation and the adoption of a cluster, on real etcd.
package clients
