package spec

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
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
	if c.has("backups.encryptTo") && len(c.Backups.EncryptTo) == 0 {
		settings["backups.encryptTo"] = "[], which is no encryption"
	}
	if !c.Etcd.VersionNamed {
		// The running version stays.
		delete(settings, "etcd.version")
		delete(settings, "etcd.image")
	}
	return settings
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
	case v.Kind() != reflect.Bool && v.Kind() != reflect.Struct && v.IsZero(), isUnsetScalar(v):
	case isScalar(v.Type()):
		settings[path] = settingText(v)
	case v.Kind() == reflect.Pointer:
		addSettings(settings, path, v.Elem())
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

func isUnsetScalar(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && isScalar(v.Type()) && v.IsZero()
}

func settingText(v reflect.Value) string {
	const day = 24 * time.Hour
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
