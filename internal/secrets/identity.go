package secrets

import (
	"errors"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// The environment variables that can be set instead of --identity. The command is
// never a field of the cluster file, where a pull request could have it run.
const (
	IdentityVariable        = "ETCDGEN_IDENTITY"
	IdentityCommandVariable = "ETCDGEN_IDENTITY_COMMAND"
)

// Programs are those that keep keys elsewhere: age plugins, and the identity command.
// A plugin's failure is a [problem.Problem].
type Programs interface {
	Recipient(text string) (age.Recipient, error)
	Identity(line string) (age.Identity, error)
	Output(command string) ([]byte, error)
}

// A pluginIdentity may ask the user each time that it is used.
type pluginIdentity struct{ age.Identity }

func isPlugin(identity age.Identity) bool {
	_, ok := identity.(pluginIdentity)
	return ok
}

// fromCommand is the identity that stands for the command's output, until something has to be decrypted.
const fromCommand = "$" + IdentityCommandVariable

// IdentityFromEnvironment is for [Store.Identity] and [ParseIdentity]. It runs nothing.
func IdentityFromEnvironment() string {
	if identity := os.Getenv(IdentityVariable); identity != "" || os.Getenv(IdentityCommandVariable) == "" {
		return identity
	}
	return fromCommand
}

// ParseIdentity takes the path of a key file, or the key itself, as CI systems
// hand out secrets. Errors never repeat it, since it may be a mistyped key.
func ParseIdentity(identity string, programs Programs) (identities []age.Identity, err error) {
	text := []byte(identity)
	if identity == fromCommand {
		if text, err = programs.Output(os.Getenv(IdentityCommandVariable)); err != nil {
			return nil, problem.New(IdentityCommandVariable+" failed: "+err.Error(), "see its messages above, and try it in a shell")
		}
	} else if !isIdentity(identity) {
		if text, err = readSecretsFile(identity); err != nil {
			return nil, problem.New("cannot read the identity file: "+problem.Cause(err),
				"check --identity and "+IdentityVariable)
		}
	}
	text, _ = yamltext.Decode("", text) // what is no text is no identity
	if identity == fromCommand && !isIdentity(string(text)) {
		return nil, problem.New(IdentityCommandVariable+" printed no identity",
			"have it print the key itself on standard output, and not its path or its Base64")
	}
	return parseIdentities(string(text), programs)
}

const pluginPrefix = "AGE-PLUGIN-"

// isIdentity tells an identity's text from the path of a file.
func isIdentity(text string) bool {
	return strings.Contains(text, "AGE-SECRET-KEY-") || strings.Contains(text, pluginPrefix) ||
		strings.Contains(text, "PRIVATE KEY-----")
}

// parseIdentities reads an identity file of age, or a private key of SSH. Errors never repeat the text.
func parseIdentities(text string, programs Programs) ([]age.Identity, error) {
	if identities := parseLines(text, programs); len(identities) > 0 {
		return identities, nil
	}
	key, err := agessh.ParseIdentity([]byte(text))
	if _, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return nil, problem.New("the identity is protected by a passphrase",
			"use a key without one, such as `age-keygen` makes")
	}
	if err != nil {
		return nil, problem.New("the identity is not an age key, nor a plugin's, nor an Ed25519 or RSA key of SSH",
			"give the private key of one of the recipients in encryptTo")
	}
	return []age.Identity{key}, nil
}

// parseLines gives none if a line is no identity. Plugins come last, so that they ask only if no other key fits.
func parseLines(text string, programs Programs) []age.Identity {
	var native, plugins []age.Identity
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, pluginPrefix) && programs != nil:
			identity, err := programs.Identity(line)
			if err != nil {
				return nil
			}
			plugins = append(plugins, pluginIdentity{identity})
		default:
			identities, err := age.ParseIdentities(strings.NewReader(line))
			if err != nil {
				return nil
			}
			native = append(native, identities...)
		}
	}
	return append(native, plugins...)
}
