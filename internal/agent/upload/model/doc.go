// Package model plays random histories of a cluster against the real uploader and the real choice
// of a point. etcd, the store and the clock are simulated, so that a history takes a fraction of a second.
package model
