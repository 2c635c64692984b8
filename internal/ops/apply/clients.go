package apply

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// revokedSerials are all that any member refuses.
func (nodes Nodes) revokedSerials() (serials []string) {
	for _, n := range nodes.reached() {
		serials = append(serials, secrets.SerialsIn(n.State.RevocationList)...)
	}
	return serials
}

// keepRevocations adds them to the rendered list, so that not even older secrets take one back.
func (n *Node) keepRevocations(keys *secrets.Secrets, all Nodes) error {
	list, err := keys.RevocationList(all.revokedSerials()...)
	if list != nil {
		n.Want = slices.DeleteFunc(n.Want, func(file butane.File) bool { return file.Path == member.RevocationList })
		n.Want = slices.Insert(n.Want, 0, butane.File{Path: member.RevocationList, Mode: 0o644, Content: string(list)})
	}
	return err
}

func describeRevocations(have, want string) []string {
	added := len(secrets.SerialsIn(want)) - len(secrets.SerialsIn(have))
	if added <= 0 {
		return nil
	}
	return []string{"  refuse the certificates that were revoked, and end their connections"}
}

// revokedClients are those whose certificates from these secrets the members refuse. Only older secrets have any.
func revokedClients(f *fleet.Fleet, nodes Nodes) (names []string) {
	revoked := nodes.revokedSerials()
	if !slices.ContainsFunc(revoked, func(serial string) bool { return !slices.Contains(f.Secrets.RevokedSerials(), serial) }) {
		return nil
	}
	for _, client := range f.Cluster.Clients {
		pair, _ := f.Secrets.IssueClient(client) // the render has issued it
		if all := parseCertificates(string(pair.Cert)); len(all) > 0 && slices.Contains(revoked, secrets.SerialOf(all[0])) {
			names = append(names, client.Name)
		}
	}
	return names
}

func revokeCommand(c *spec.Cluster, client string) string {
	return problem.Command([]string{"etcdgen", "certs", "revoke", c.File, client})
}

func checkAdminIsAccepted(f *fleet.Fleet, nodes Nodes) error {
	if !slices.Contains(revokedClients(f, nodes), spec.Admin) {
		return nil
	}
	return problem.InFile(f.Store.Path(), "the admin certificate of these secrets was revoked",
		fmt.Sprintf("get the current secrets file; if it is lost, delete the line `secrets:` from %s, run %s, and "+
			"apply with --allow-older-secrets", f.Store.LockPath(), revokeCommand(f.Cluster, spec.Admin)))
}

func (p *Plan) addClientNotes(f *fleet.Fleet) {
	c := f.Cluster
	for _, name := range revokedClients(f, p.nodes) {
		p.note("the certificate that these secrets give %s was revoked, and stays so; for a new one, run %s",
			name, revokeCommand(c, name))
	}
	effect := "still works"
	if c.HasLimits() {
		effect = "still works to connect, though for no key"
	}
	deleted := slices.Concat(f.Store.DeletedClients(f.Secrets, time.Now()), project.UnlistedClients(c, project.DefaultDir(c)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(deleted))) {
		p.note("the client %s is no longer in the file, but its certificate %s; to revoke it, run %s",
			name, effect, revokeCommand(c, name))
	}
}

func recordClients(f *fleet.Fleet) {
	var names []string
	for _, client := range f.Cluster.Clients {
		names = append(names, client.Name)
	}
	// The warning about the secrets' record has said why it cannot be written.
	_ = f.Store.RecordClients(f.Secrets, names)
}
