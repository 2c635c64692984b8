// Package backup tests the backups in a store, with real etcd, agents and MinIO.
package backup
