package terraform

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Result is the data source's "result". The provider takes nothing but strings.
type Result map[string]string

// member is an entry of the result's "members". What a member lacks is empty.
type member struct {
	Name      string `json:"name"`
	Hostname  string `json:"hostname"`
	IP        string `json:"ip"`
	MAC       string `json:"mac"`
	ClientURL string `json:"client_url"`
	PeerURL   string `json:"peer_url"`
}

// memberPorts are those that the members must reach on one another.
type memberPorts struct {
	Client int `json:"client"`
	Peer   int `json:"peer"`
	Agent  int `json:"agent,omitzero"`
}

func portsOf(c *spec.Cluster) memberPorts {
	ports := memberPorts{Client: c.Etcd.ClientPort, Peer: c.Etcd.PeerPort}
	if c.Agent != nil {
		ports.Agent = c.Agent.MetricsPort
	}
	return ports
}

// Answer answers q. store holds what the command line says of the secrets.
func Answer(q Query, store secrets.Store, now time.Time) (Result, error) {
	p, err := q.open(store, now)
	if err != nil {
		return nil, err
	}
	result := Result{
		"ca_cert":      string(p.Secrets.ClientBundle()),
		"endpoints":    strings.Join(p.Cluster.Endpoints(), ","),
		"members":      asJSON(members(p.Cluster)),
		"member_ports": asJSON(portsOf(p.Cluster)),
		"dns_records":  asJSON(render.Records(p.Cluster)),
	}
	if err := result.addIgnition(p, q.Member); err != nil {
		return nil, err
	}
	holders := p.EmbeddedHolders()
	if q.Client != "" {
		if err := result.addClient(p, q.Client); err != nil {
			return nil, err
		}
		client := credentials.Holder{Client: strings.ToLower(q.Client)}
		if err := p.CheckRecorded(now, client, q.Config != ""); err != nil {
			return nil, err
		}
		holders = append(holders, client)
	}
	p.Warnings = append(p.Warnings, p.ConfigWarnings()...)
	result["warnings"] = warnings(p)
	return result, p.CheckNotRevoked(now, holders...)
}

func (r Result) addIgnition(p *project.Project, name string) error {
	if name == "" {
		all, err := p.Renderer.Members()
		for _, configs := range all {
			r["ignition."+configs.Member.Name] = string(configs.Ignition.Bytes())
		}
		return err
	}
	m, err := p.Cluster.Member(name)
	if err != nil {
		return err
	}
	configs, err := p.Renderer.Member(m)
	r["ignition"] = string(configs.Ignition.Bytes())
	return err
}

func (r Result) addClient(p *project.Project, name string) error {
	client, err := p.Cluster.Client(name)
	if err != nil {
		return err
	}
	pair, err := p.Secrets.IssueClient(client)
	r["client_cert"], r["client_key"] = string(pair.Cert), string(pair.Key)
	if client.Auth == spec.AuthPassword {
		r["client_password"] = p.Secrets.Password(client.Name)
	}
	r["endpoints"] = strings.Join(p.Renderer.Endpoints(client), ",")
	return err
}

func members(c *spec.Cluster) []member {
	list := make([]member, len(c.Members))
	for i, m := range c.Members {
		list[i] = member{Name: m.Name, Hostname: m.Hostname, MAC: m.MAC}
		if c.HasURLs(m) {
			list[i].ClientURL, list[i].PeerURL = c.ClientURL(m), c.PeerURL(m)
		}
		if m.Address().IsValid() {
			list[i].IP = m.Address().String()
		}
	}
	return list
}

// warnings is a line for each. They name no directory and no line, so that neither
// another checkout nor a new comment shows up as a change in a plan.
func warnings(p *project.Project) string {
	lines := make([]string, len(p.Warnings))
	for i, w := range p.Warnings {
		file := w.Pos.File
		w.Pos = problem.Pos{}
		if file != "" && file != p.Cluster.File {
			w.Pos.File = filepath.Base(file)
		}
		lines[i] = problem.OneLine(w)
	}
	return strings.Join(lines, "\n")
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // strings and numbers cannot fail
	return string(text)
}
