// Package ops tests the commands that look after a running cluster, against
// real etcd and real sshd in the testbed.
package ops
