// Package target names where backups go, and to whom they are encrypted. It reaches no store itself.
package target

import (
	"errors"
	"regexp"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// A URL is s3://bucket or s3://bucket/prefix, with no slash at its end.
type URL string

const storeScheme = "s3://"

// IsURL tells an argument that is meant as a URL, valid or not, from a path.
func IsURL(text string) bool {
	return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`).MatchString(text)
}

// ParseURL reads a URL from the command line.
func ParseURL(text string) (URL, error) {
	normal, err := FormatURL(text)
	if err != nil {
		return "", errors.New("the URL " + err.Msg + "; " + err.Hint)
	}
	return URL(normal), nil
}

// Split gives the bucket, and the prefix with a slash at its end unless it is empty.
func (u URL) Split() (bucket, prefix string) {
	bucket, prefix, _ = strings.Cut(strings.TrimPrefix(string(u), storeScheme)+"/", "/")
	return bucket, prefix
}

// FormatURL gives the normal spelling. It never repeats its input, which may have a login.
func FormatURL(text string) (string, *scalar.Error) {
	const pattern = `^(?i:s3)://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w=+-][\w.=+-]*)*)/*$`
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return "", scalar.NewError("is not of the form s3://bucket/prefix",
			"write the bucket in lower case, and the prefix with letters, digits and . _ - = + only; "+
				"the store's address goes in backups.s3.endpoint")
	}
	return storeScheme + match[1], nil
}

// A Store is a place for backups, and the way to it.
type Store struct {
	URL URL `json:"url"`
	// Endpoint is empty for Amazon S3.
	Endpoint string `json:"endpoint,omitzero"`
	Region   string `json:"region,omitzero"`
	// CA is PEM, or empty for the system's CAs.
	CA string `json:"ca,omitzero"`
	// Addressing is empty for [Auto].
	Addressing Addressing `json:"addressing,omitzero"`
	// Proxy is empty for the one in the environment, if any.
	Proxy string `json:"proxy,omitzero"`
}

// Addressing says where a request names the bucket.
type Addressing string

// Auto is VirtualHost for the providers that are known to want it, and else Path.
const (
	Auto        Addressing = "auto"
	Path        Addressing = "path"
	VirtualHost Addressing = "virtual-host"
)

// ParseRecipient reads an entry of certs.encryptTo or backups.encryptTo.
func ParseRecipient(text string) (age.Recipient, error) {
	if strings.HasPrefix(text, "ssh-") {
		return agessh.ParseRecipient(text)
	}
	recipients, err := age.ParseRecipients(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return recipients[0], nil
}
