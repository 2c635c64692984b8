package spec

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/problem"
)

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
