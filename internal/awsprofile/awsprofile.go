// Package awsprofile reads and writes the AWS credentials files that open an S3-compatible store.
package awsprofile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/ini.v1"

	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// Credentials open an S3-compatible store.
type Credentials struct {
	AccessKey, SecretKey, SessionToken string
}

// File is an AWS credentials file with these alone.
func (c Credentials) File() string {
	text := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", c.AccessKey, c.SecretKey)
	if c.SessionToken != "" {
		text += "aws_session_token = " + c.SessionToken + "\n"
	}
	return text
}

func load(path string) (*ini.File, error) {
	data, err := yamltext.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file *ini.File
	if data, err = yamltext.Decode(path, data); err == nil {
		// A secret key may have # and ; in it, and may end in a backslash.
		file, err = ini.LoadSources(ini.LoadOptions{
			InsensitiveKeys: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true,
			ChildSectionDelimiter: "\n", // else [a.b] would inherit from [a]
		}, data)
	}
	if err != nil {
		return nil, errors.New("it is no AWS credentials file")
	}
	return file, nil
}

// checkDirect fails for a profile that AWS's tools would use as someone else than its own keys.
func checkDirect(profile *ini.Section) error {
	for _, key := range []string{"role_arn", "sso_session", "sso_start_url", "credential_process"} {
		// Those tools take keys over a process.
		if profile.HasKey(key) && (key != "credential_process" || !profile.HasKey("aws_access_key_id")) {
			return fmt.Errorf("the profile has %s, which is not supported", key)
		}
	}
	return nil
}

// CheckConfig fails if AWS's config file has a profile assume a role. A file that cannot be read says nothing.
func CheckConfig(path, profile string) error {
	file, err := load(path)
	if err != nil {
		return nil //nolint:nilerr // most machines have none
	}
	profile = cmp.Or(profile, "default")
	return cmp.Or(checkDirect(file.Section(profile)), checkDirect(file.Section("profile "+profile)))
}

// Read takes a profile of an AWS credentials file. With no name, that
// is the profile "default", or else the only one. No error quotes the file.
func Read(path, profile string) (Credentials, error) {
	file, err := load(path)
	if err != nil {
		return Credentials{}, err
	}
	profiles := slices.DeleteFunc(file.Sections(), func(s *ini.Section) bool {
		return !s.HasKey("aws_access_key_id") && checkDirect(s) == nil
	})
	chosen := slices.IndexFunc(profiles, func(s *ini.Section) bool { return s.Name() == cmp.Or(profile, "default") })
	switch {
	case len(profiles) == 0:
		return Credentials{}, errors.New("it has no aws_access_key_id")
	case profile != "" && chosen < 0:
		return Credentials{}, fmt.Errorf("it has no keys for the profile %q", profile)
	case len(profiles) > 1 && chosen < 0:
		return Credentials{}, errors.New("it has several profiles, and none is named default")
	}
	if err := checkDirect(profiles[max(chosen, 0)]); err != nil {
		return Credentials{}, err
	}
	value := func(name string) string { return profiles[max(chosen, 0)].Key(name).Value() }
	c := Credentials{value("aws_access_key_id"), value("aws_secret_access_key"), value("aws_session_token")}
	if c.AccessKey == "" || c.SecretKey == "" {
		return Credentials{}, errors.New("it lacks a value for aws_access_key_id or aws_secret_access_key")
	}
	if strings.ContainsFunc(c.AccessKey+c.SecretKey+c.SessionToken, unicode.IsSpace) {
		return Credentials{}, errors.New("a key in it has a space or a line break")
	}
	return c, nil
}
