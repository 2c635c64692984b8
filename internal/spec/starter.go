package spec

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"text/template"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/metadata"
)

//go:embed starter.yaml.tmpl
var starterTemplate string

// Starter is the answers from which a first cluster file is written, as typed.
type Starter struct {
	Name, Domain, Platform, OS, CIDR string
	// Members is a count, or names separated by commas.
	Members string
	// SSHKeys are public keys, or files that have them.
	SSHKeys []string
}

type starterValues struct {
	Starter
	Names   []string
	Keys    []string
	Version etcdconfig.Version
	// ExampleIP is an address in the private network.
	ExampleIP netip.Addr
}

// starterCIDR is written when a bare-metal file would otherwise not be valid.
const starterCIDR = "10.0.0.0/24"

// standInKey lets a file without a key be checked for all else. It is never written.
const standInKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY"

// Text returns a short, commented cluster file, which is valid once it has an SSH key. A problem's field is
// the flag that gave the value.
func (s Starter) Text() ([]byte, error) {
	var problems problem.List
	check := func(flag string, value *string, parse format) {
		normal, err := parse(strings.TrimSpace(*value))
		if err != nil {
			problems.Add(problem.Problem{Field: flag, Msg: err.Msg, Hint: err.Hint})
		}
		*value = normal
	}
	v := starterValues{Starter: s, Version: etcdconfig.DefaultVersion, Names: strings.Split(s.Members, ",")}
	check("--name", &v.Name, formatLabel)
	check("--domain", &v.Domain, formatDNSName)
	check("--platform", &v.Platform, oneOf(metadata.Names()...))
	check("--os", &v.OS, oneOf(string(FCOS), string(Flatcar)))

	v.ExampleIP = netip.MustParsePrefix(starterCIDR).Addr()
	if v.CIDR == "" && v.Platform == Metal {
		v.CIDR = starterCIDR
	}
	if v.CIDR != "" {
		check("--cidr", &v.CIDR, func(text string) (string, *scalar.Error) {
			prefix, err := parsePrefix(text)
			v.ExampleIP = prefix.Addr()
			return prefix.String(), err
		})
	}
	for range 11 {
		v.ExampleIP = v.ExampleIP.Next()
	}

	if count, err := strconv.Atoi(strings.TrimSpace(s.Members)); err == nil {
		if count < 1 || count > MaxMembers {
			problems.Add(problem.Problem{Field: "--members", Msg: s.Members + " is out of range",
				Hint: fmt.Sprintf("use 1 to %d; three is usual", MaxMembers)})
		}
		v.Names = nil
		for i := range min(count, MaxMembers) {
			v.Names = append(v.Names, fmt.Sprintf("etcd-%d", i+1))
		}
	}
	for i := range v.Names {
		check("--members", &v.Names[i], formatLabel)
	}
	for _, given := range s.SSHKeys {
		keys, err := readSSHKeys(given, OS(v.OS))
		if err != nil {
			problems.Add(problem.Problem{Field: "--ssh-key", Msg: err.Msg, Hint: err.Hint})
		}
		v.Keys = withoutRepeats(append(v.Keys, keys...))
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}

	var text bytes.Buffer
	starter := template.Must(template.New("").Funcs(template.FuncMap{"text": asText}).Parse(starterTemplate))
	if err := starter.Execute(&text, v); err != nil {
		return nil, err
	}
	checked := text.String()
	if len(v.Keys) == 0 {
		checked += "sshKeys: [" + standInKey + "]\n"
	}
	if _, err := Parse("", []byte(checked)); problems.Absorb(err) {
		for i := range problems {
			problems[i].Pos = problem.Pos{}
		}
	}
	return text.Bytes(), problems.Err()
}

// asText quotes a label that YAML would take for something else.
func asText(label string) string {
	if _, err := scalar.ParseBool(label); err == nil || label == "null" || label[0] <= '9' {
		return strconv.Quote(label)
	}
	return label
}
