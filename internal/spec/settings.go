package spec

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/butane"
)

// Settings maps each field that has a value, given or by default, to that value as text.
// Members and clients are keyed by name, so that adding one moves no other.
func (c *Cluster) Settings() map[string]string {
	settings := map[string]string{}
	addSettings(settings, "", reflect.ValueOf(*c))
	names := make([]string, len(c.Members))
	for i, m := range c.Members {
		names[i] = m.Name
	}
	// Their order decides which member founds the cluster.
	settings["members"] = "[" + strings.Join(names, ", ") + "]"
	if c.Has("backups.encryptTo") && len(c.Backups.EncryptTo) == 0 {
		settings["backups.encryptTo"] = "[], which is no encryption"
	}
	if c.sshConfig != "" {
		settings["ssh.config"] = c.sshConfig
	}
	if !c.Etcd.VersionNamed {
		// The running version stays.
		delete(settings, "etcd.version")
		delete(settings, "etcd.image")
	}
	return settings
}

// urlLogin is the user and the password in a URL. Either may be a token.
var urlLogin = regexp.MustCompile(`://[^/\s]*@`)

// RecordedSettings are [Cluster.Settings] and each member's Butane, as a generation has them.
// Whatever may be secret is there as a digest.
func (c *Cluster) RecordedSettings() map[string]string {
	settings := c.Settings()
	for field, value := range settings {
		settings[field] = urlLogin.ReplaceAllStringFunc(value, func(login string) string {
			return "://" + c.digest(login) + "@"
		})
	}
	digests := map[string]string{}
	for _, m := range c.Members {
		if len(m.Snippets) == 0 {
			continue
		}
		// Members mostly share their Butane, which may be large.
		paths := strings.Join(m.Butane, "\n")
		if digests[paths] == "" {
			digests[paths] = "digest-" + butane.Digest(m.Snippets)
		}
		settings["members["+m.Name+"].butane.contents"] = digests[paths]
	}
	return settings
}

func (c *Cluster) digest(secret string) string {
	sum := sha256.Sum256([]byte(c.Name + secret))
	return fmt.Sprintf("digest-%x", sum[:8])
}

// RecordedFiles has a digest of what apply takes from each file of credentials. It lacks those that this checkout lacks.
func (c *Cluster) RecordedFiles() map[string]string {
	digests := map[string]string{}
	if login, _ := c.RegistryLogin(); login != "" {
		digests["etcd.pull.auth.contents"] = c.digest(login)
	}
	if keys, err := c.StoreCredentials(); err == nil && keys != (awsprofile.Credentials{}) {
		digests["backups.s3.credentials.contents"] = c.digest(keys.File())
	}
	if c.Backups != nil && c.Backups.S3.bundle != "" {
		digests["backups.s3.ca.contents"] = c.digest(c.Backups.S3.bundle)
	}
	return digests
}

// Sources are the paths of the files that the settings come from.
func (c *Cluster) Sources() []string {
	paths := c.Aliases()
	for _, m := range c.Members {
		for _, s := range m.Snippets {
			paths = append(paths, s.Sources...)
		}
	}
	return withoutRepeats(paths)
}

// WithoutPassword is a setting as it may be printed.
func WithoutPassword(field, value string) string {
	if u, err := url.Parse(value); field == "etcd.pull.proxy" && err == nil && u.User != nil {
		u.User = url.User("xxxxx")
		return u.String()
	}
	return value
}

func addSettings(settings map[string]string, path string, v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[Interval]() && v.IsZero():
		settings[path] = "off"
	// A switch that is off has a value, and a section may hold one.
	case v.IsZero() && v.Kind() != reflect.Bool && (isScalar(v.Type()) || v.Kind() != reflect.Struct):
	case isScalar(v.Type()):
		settings[path] = settingText(v)
	case v.Kind() == reflect.Pointer:
		before := len(settings)
		if addSettings(settings, path, v.Elem()); len(settings) == before {
			settings[path] = "{}"
		}
	case v.Kind() == reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			addSettings(settings, child(path, f.name), v.FieldByIndex(f.Index))
		}
	case v.Kind() == reflect.Map:
		for key, value := range v.Seq2() {
			settings[child(path, key.String())] = settingText(value)
		}
	case !isScalar(v.Type().Elem()):
		for _, entry := range v.Seq2() {
			addSettings(settings, fmt.Sprintf("%s[%s]", path, entry.FieldByName("Name")), entry)
		}
	case v.Len() > 0:
		var items []string
		for _, entry := range v.Seq2() {
			items = append(items, settingText(entry))
		}
		settings[path] = "[" + strings.Join(items, ", ") + "]"
	}
}

func settingText(v reflect.Value) string {
	if interval, ok := v.Interface().(Interval); ok {
		v = reflect.ValueOf(time.Duration(interval))
	}
	if d, ok := v.Interface().(time.Duration); ok && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := fmt.Sprint(v.Interface())
	if text == "" || strings.ContainsAny(text, ", \n") {
		return strconv.Quote(text)
	}
	return text
}
