// Package team tests daily work on a running cluster, by people and jobs that do not hold the secrets.
package team
