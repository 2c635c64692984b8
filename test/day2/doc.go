// Package day2 plays seeded histories of commands and faults against a running
// cluster, through the etcdgen command line alone, and checks what must hold
// after any of them. docs/testing.md describes the checks.
//
// A new command or fault is one more entry in the table in actions_test.go.
package day2
