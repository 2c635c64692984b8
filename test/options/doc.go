// Package options holds the checks of etcd.options to real etcd of each series:
// what they accept must start and serve a client, and what they refuse must not.
package options
