// Package pitr is point-in-time recovery from the backups in a store: it chooses a point, rebuilds
// etcd's database at that point, and checks it. None of that needs the cluster.
package pitr

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/agekeys"
	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// OpenStore takes the credentials from the file that the cluster file names, else from
// where AWS's own tools look, and else, as the members on AWS do, from the instance's role.
func OpenStore(c *spec.Cluster, url target.URL) (*s3store.Store, error) {
	if err := c.CheckMayUseStore(); err != nil {
		return nil, err
	}
	keys, err := c.StoreCredentials()
	missing := errors.Is(err, spec.ErrNoCredentialsFile)
	if err != nil && !missing {
		return nil, err
	}
	if keys == (awsprofile.Credentials{}) {
		if keys, err = ownCredentials(); err != nil {
			return nil, err
		}
	}
	if keys == (awsprofile.Credentials{}) && (missing || c.Platform != "aws") {
		return nil, problem.New("there are no credentials for "+string(url),
			"put them in the file that backups.s3.credentials names, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	store, err := s3store.Open(c.Store(url), keys)
	if err != nil {
		return nil, err
	}
	return store.Patient(), nil
}

const ownCredentialsHint = "choose a profile with keys in AWS_PROFILE, or put keys in the environment " +
	"with `eval \"$(aws configure export-credentials --format env)\"`"

func ownCredentials() (awsprofile.Credentials, error) {
	keys := awsprofile.Credentials{
		AccessKey: os.Getenv("AWS_ACCESS_KEY_ID"), SecretKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
	}
	if keys.AccessKey != "" && keys.SecretKey != "" {
		return keys, nil
	}
	home, _ := os.UserHomeDir() // without one there is no such file
	config := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	if err := awsprofile.CheckConfig(config, os.Getenv("AWS_PROFILE")); err != nil {
		return awsprofile.Credentials{}, problem.InFile(config, err.Error(), ownCredentialsHint)
	}
	path := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	keys, err := awsprofile.Read(path, os.Getenv("AWS_PROFILE"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return keys, problem.InFile(path, problem.Cause(err), ownCredentialsHint)
	}
	return keys, nil
}

// A Catalog is what a store held when it was listed.
type Catalog struct {
	URL target.URL
	// Histories are in the order in which they began.
	Histories []*s3store.History
	// IgnoreHash makes it a warning if replayed changes differ from the uploader's member, whose data may have rotted.
	IgnoreHash bool

	// name is the cluster file's.
	name   string
	reader s3store.Reader
	log    io.Writer
}

// List reads a store's listing. The identity, as [secrets.ParseIdentity] takes it, is needed only to read objects.
func List(ctx context.Context, c *spec.Cluster, url target.URL, identity string, log io.Writer) (*Catalog, error) {
	store, err := OpenStore(c, url)
	if err != nil {
		return nil, err
	}
	identities := sync.OnceValues(func() ([]age.Identity, error) {
		if identity == "" {
			return nil, problem.New("the backups in "+string(url)+" are encrypted",
				"give your age or SSH private key with --identity FILE or "+secrets.IdentityVariable)
		}
		return secrets.ParseIdentity(identity, agekeys.Programs{})
	})
	histories, err := store.Histories(ctx)
	slices.SortStableFunc(histories, func(a, b *s3store.History) int {
		return Summarize(a).began().Compare(Summarize(b).began())
	})
	reader := s3store.Reader{Store: store, Identities: identities, Progress: io.Discard}
	return &Catalog{URL: url, Histories: histories, name: c.Name, reader: reader, log: log}, err
}
