//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

const unitDir = "/etc/systemd/system"

// unitFile holds each setting's values in order, whatever their section.
type unitFile map[string][]string

func readUnit(name string) (unitFile, error) {
	path := filepath.Join(unitDir, name)
	dropIns, _ := filepath.Glob(path + ".d/*.conf")
	settings := unitFile{}
	for _, path := range append([]string{path}, dropIns...) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		options, err := unit.DeserializeOptions(strings.NewReader(string(text)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, option := range options {
			settings[option.Name] = append(settings[option.Name], option.Value)
			if option.Value == "" {
				settings[option.Name] = nil
			}
		}
	}
	return settings, nil
}

func (u unitFile) value(key string) string {
	if values := u[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (u unitFile) list(keys ...string) (words []string) {
	for _, key := range keys {
		words = append(words, strings.Fields(strings.Join(u[key], " "))...)
	}
	return words
}

// environment is read anew for each command, as systemd does.
func (u unitFile) environment() ([]string, error) {
	env := restrict(nil)
	for _, line := range u["Environment"] {
		env = append(env, splitWords(line)...)
	}
	for _, setting := range u["EnvironmentFile"] {
		path, optional := strings.CutPrefix(setting, "-")
		text, err := os.ReadFile(path)
		if err != nil && !optional {
			return nil, fmt.Errorf("failed to load environment files: %w", err)
		}
		env = append(env, parseEnvironment(string(text))...)
	}
	return env, nil
}

// parseEnvironment follows systemd.exec(5), for values of one line.
func parseEnvironment(text string) (env []string) {
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if ok && !strings.HasPrefix(key, "#") && !strings.HasPrefix(key, ";") {
			env = append(env, strings.TrimSpace(key)+"="+unquote(strings.TrimSpace(value)))
		}
	}
	return env
}

func unquote(value string) string {
	var out strings.Builder
	var quote byte
	bare := false // once a value has begun without quotes, quotes are plain text
	for i := 0; i < len(value); i++ {
		c := value[i]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && !bare && (c == '"' || c == '\''):
			quote = c
		case c == '\\' && i+1 < len(value) &&
			(quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", value[i+1]) >= 0):
			i++
			out.WriteByte(value[i])
			bare = quote == 0
		default:
			out.WriteByte(c)
			bare = quote == 0
		}
	}
	return out.String()
}

// splitWords splits a command line at spaces outside quotes.
func splitWords(line string) (words []string) {
	line = strings.NewReplacer("\\\n", " ", "%%", "%").Replace(line)
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		end := " "
		if line[0] == '"' || line[0] == '\'' {
			end, line = line[:1], line[1:]
		}
		var word string
		word, line, _ = strings.Cut(line, end)
		words = append(words, word)
	}
	return words
}

// commandLine splits an Exec setting and fills in its variables.
func commandLine(line string, env []string) (args []string) {
	lookup := func(name string) (value string) {
		if name == "$" {
			return "$"
		}
		for _, pair := range env {
			if v, ok := strings.CutPrefix(pair, name+"="); ok {
				value = v
			}
		}
		return value
	}
	for _, word := range splitWords(line) {
		args = append(args, os.Expand(word, lookup))
	}
	return args
}
