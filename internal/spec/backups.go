package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// formatEndpoint never repeats its input, which may have a login.
func formatEndpoint(text string) (string, *scalar.Error) {
	if !target.IsURL(text) {
		text = "https://" + text // as the providers' consoles show it
	}
	normal, invalid := formatURL(text)
	if u, err := url.Parse(normal); invalid != nil || err != nil || u.Path != "" {
		return "", scalar.NewError("is not the URL of a store",
			"write one such as https://ewr1.vultrobjects.com, with no login; the bucket goes in backups.to")
	}
	return normal, nil
}

// formatStoreProxy takes no login, which would be in the members' configs. It never repeats its input.
func formatStoreProxy(text string) (string, *scalar.Error) {
	normal, invalid := formatURL(text)
	if u, err := url.Parse(normal); invalid != nil || err != nil || u.Path != "" {
		return "", scalar.NewError("is not the URL of a proxy",
			"write one such as http://proxy.example.internal:3128, with no login")
	}
	return normal, nil
}

// Store is the store at that URL, reached as backups.s3 says.
func (c *Cluster) Store(at target.URL) target.Store {
	if c.Backups == nil {
		return target.Store{URL: at}
	}
	s3 := c.Backups.S3
	store := target.Store{URL: at, Endpoint: s3.Endpoint, Region: s3.Region, CA: s3.bundle, Proxy: s3.Proxy}
	if s3.Addressing != target.Auto {
		store.Addressing = s3.Addressing
	}
	return store
}

// KeepsSnapshots reports whether the members save snapshots on their own disks.
func (c *Cluster) KeepsSnapshots() bool { return c.Backups != nil && c.Backups.Keep > 0 }

// UploadsBackups reports whether the agents upload backups.
func (c *Cluster) UploadsBackups() bool { return c.Backups != nil && c.Backups.To != "" }

// lateBy allows for a takeover, a reboot, and the upload itself.
const lateBy = 10 * time.Minute

// MaxBackupAge is how old the newest write in the store may be before someone must look.
// Without agents that upload, it allows for a daily `backup --to URL`.
func (c *Cluster) MaxBackupAge() time.Duration {
	switch {
	case !c.UploadsBackups():
		return 2*day + lateBy
	case c.Backups.Changes == 0:
		return c.MaxSnapshotAge()
	}
	return 2*time.Duration(c.Backups.Changes) + lateBy
}

// MaxSnapshotAge is the same for the newest snapshot that the agents have uploaded.
func (c *Cluster) MaxSnapshotAge() time.Duration { return 2*c.Backups.Every + lateBy }

// BackupRecipients are those to whom uploads are encrypted. There are none only if the file says so.
func (c *Cluster) BackupRecipients() ([]string, error) {
	recipients, named := c.Certs.EncryptTo, c.Has("backups.encryptTo")
	if named {
		recipients = c.Backups.EncryptTo
	}
	switch {
	case slices.ContainsFunc(recipients, target.NeedsPlugin):
		return nil, c.Problem("backups.encryptTo", "would have a recipient that needs an age plugin, which the members lack",
			"list only keys of `age-keygen` or SSH here, or a hardware key in its age1tag form")
	case named || len(recipients) > 0:
		return recipients, nil
	}
	return nil, c.Problem("backups.encryptTo", "is needed, since a backup holds all that etcd holds",
		"list a public key that `age-keygen` has made, or write [] to upload without encryption")
}

func (r *reader) checkBackups() {
	b := r.Backups
	if b.Every < time.Minute {
		r.Fail("backups.every", "is less than a minute", "use a duration such as 6h")
	}
	b.EncryptTo = withoutRepeats(b.EncryptTo)
	if b.S3.CA != "" && r.IsValid("backups.s3.ca") {
		r.loadStoreCA()
	}
	if endpoint, err := url.Parse(b.S3.Endpoint); err == nil && b.S3.Addressing == target.VirtualHost &&
		net.ParseIP(endpoint.Hostname()) != nil {
		r.Fail("backups.s3.addressing", "puts the bucket before the endpoint's host name, and that is an address",
			"give the store's name in backups.s3.endpoint, or use `addressing: path`")
	}
	if r.Has("backups.to") {
		r.checkUploads()
		return
	}
	if b.Keep == 0 && r.IsValid("backups.keep") {
		r.Fail("backups.keep", "is 0 without backups.to, so there would be no backup at all",
			"keep at least one, or add a store, such as `to: s3://bucket/prefix`")
	}
	for _, field := range []string{"backups.changes", "backups.retain"} {
		if r.Has(field) {
			r.Warn(field, "has no effect without backups.to", "add a store, such as `to: s3://bucket/prefix`")
		}
	}
}

func (r *reader) checkUploads() {
	b := r.Backups
	if recipients, err := r.BackupRecipients(); err != nil {
		missing, _ := errors.AsType[problem.Problem](err)
		r.Fail(missing.Field, missing.Msg, missing.Hint)
	} else if r.IsValid("backups.encryptTo", "certs.encryptTo") && mixesPostQuantum(recipients) {
		r.Fail("backups.encryptTo", "mixes post-quantum recipients with others, which age refuses", "use one kind")
	}
	if r.IsValid("backups.retain", "backups.every") && b.Retain < b.Every {
		r.Warn("backups.retain", "is shorter than backups.every, so the store keeps little more than the newest backup",
			"use a duration such as 30d")
	}
	switch {
	case !r.IsValid("backups.s3", "platform"):
	case b.S3.Credentials != "":
		r.checkStoreCredentials()
	case r.Platform != "aws":
		r.Warn("backups.to", "members without credentials use their instance's role, which only AWS provides",
			"name an AWS credentials file in backups.s3.credentials")
	}
}

func mixesPostQuantum(recipients []string) bool {
	kinds := map[bool]bool{}
	for _, recipient := range recipients {
		kinds[strings.HasPrefix(recipient, "age1pq1") || strings.HasPrefix(recipient, "age1tagpq1")] = true
	}
	return len(kinds) > 1
}

// loadStoreCA keeps only the certificates, since the file may have a key beside them.
func (r *reader) loadStoreCA() {
	const field = "backups.s3.ca"
	s3 := &r.Backups.S3
	path := r.Input(s3.CA)
	data, err := yamltext.ReadFile(path)
	if err != nil {
		unread := r.Problem(field, "cannot read "+path+": "+problem.Cause(err), "paths are relative to this file")
		if s3.unread = unread; !r.loader.DeliversNothing {
			r.add(unread)
		}
		return
	}
	data, _ = yamltext.Decode(path, data) // what is no text has no certificate
	s3.bundle = string(helpers.EncodeCertificatesPEM(certs.Certificates(data)))
	if s3.bundle == "" {
		r.Fail(field, path+" has no certificate", "give the CA of the store's certificate, in PEM")
	}
}

const credentialsField = "backups.s3.credentials"

// ErrNoCredentialsFile is part of the error for a credentials file that is not there.
var ErrNoCredentialsFile = errors.New("does not exist")

// StoreCredentials reads backups.s3.credentials. They are zero if the field is not set.
func (c *Cluster) StoreCredentials() (awsprofile.Credentials, error) {
	if c.Backups == nil || c.Backups.S3.Credentials == "" {
		return awsprofile.Credentials{}, nil
	}
	path := c.Input(c.Backups.S3.Credentials)
	credentials, err := awsprofile.Read(path, "")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return credentials, fmt.Errorf("%s %w", path, ErrNoCredentialsFile)
	case err != nil:
		return credentials, c.Problem(credentialsField, "cannot use "+path+": "+problem.Cause(err), CredentialsHint)
	}
	return credentials, nil
}

// CredentialsHint says what backups.s3.credentials must hold.
const CredentialsHint = "give it the lines [default], aws_access_key_id = ... and aws_secret_access_key = ..."

// checkStoreCredentials only warns of a file that is missing, since it does not belong in a repository.
func (r *reader) checkStoreCredentials() {
	credentials, err := r.StoreCredentials()
	if unusable, ok := errors.AsType[problem.Problem](err); ok {
		r.Fail(credentialsField, unusable.Msg, unusable.Hint)
	} else if err != nil {
		r.Warn(credentialsField, err.Error()+", so apply cannot give the members new credentials", CredentialsHint)
	} else if credentials.SessionToken != "" {
		r.Warn(credentialsField, "has a session token, so the uploads stop when that expires", "use a long-term access key")
	}
}
