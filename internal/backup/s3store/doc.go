// Package s3store keeps backups in an S3-compatible store. Its layout and its
// objects are a stored format, which docs/backups.md describes.
//
// A [History] is all that one cluster ID has uploaded. It consists of [Series], each an
// unbroken run of revisions: snapshots, and the changes from one to the next. Only a
// series' head and the objects' names can be read without an age identity, and they
// are all that listing and retention need.
package s3store
