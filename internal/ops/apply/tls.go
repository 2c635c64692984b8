package apply

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Members may serve each other with certificates that etcdgen cannot authenticate
// to, or that it does not trust. They are then repaired in the order of a rotation,
// so that no peer is locked out on the way: each learns the current CA, all get its
// certificates, and only the ordinary updates that follow drop the other CAs.

func parseCertificates(text string) []*x509.Certificate {
	var all []*x509.Certificate
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		// One that is damaged is one that etcd cannot use either.
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}

// serverCertificate is nil if the member has none.
func (n *Node) serverCertificate() *x509.Certificate {
	if all := parseCertificates(n.State.ServerCert); len(all) > 0 {
		return all[0]
	}
	return nil
}

func isTLS(file butane.File) bool { return path.Dir(file.Path) == member.TLSDir }

// leafFiles are the member's own certificates and keys that differ from the render.
// etcd loads them with no restart.
func (n *Node) leafFiles() []butane.File {
	return slices.DeleteFunc(n.differingFiles(), func(file butane.File) bool {
		return !isTLS(file) || file.Path == member.CACert
	})
}

// trustsIssuer reports whether the member's etcd is sure to have loaded the CA that signs now.
func (n *Node) trustsIssuer() bool {
	return slices.ContainsFunc(parseCertificates(n.State.CA), n.Issuer.Equal) &&
		!slices.Contains(n.State.Pending, member.CACert)
}

// hasTLSMismatch reports whether the member's files keep etcdgen from talking to it.
func (n *Node) hasTLSMismatch() bool {
	leaf := n.serverCertificate()
	return !n.trustsIssuer() || leaf == nil ||
		!slices.ContainsFunc(parseCertificates(n.wanted(member.CACert).Content), isIssuerOf(leaf))
}

// widenedBundle is the rendered CA bundle, after any other CA that the member trusts.
func (n *Node) widenedBundle() butane.File {
	bundle := n.wanted(member.CACert)
	wanted := parseCertificates(bundle.Content)
	for _, ca := range slices.Backward(parseCertificates(n.State.CA)) {
		if !slices.ContainsFunc(wanted, ca.Equal) {
			bundle.Content = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})) + bundle.Content
		}
	}
	return bundle
}

// cannotAuthenticate reports whether a member serves with a quorum, and only TLS keeps etcdgen from seeing that.
func (p *Plan) cannotAuthenticate() bool {
	return slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.ServesUnseen && n.hasTLSMismatch() })
}

func (p *Plan) needsCAFirst(n *Node) bool {
	return p.cannotAuthenticate() && n.State.HasData && n.State.Active && !n.isHeld() && !n.trustsIssuer()
}

// needsCertificatesFirst is true in a repair, and where nobody serves, as after an expiry.
func (p *Plan) needsCertificatesFirst(n *Node) bool {
	nobodyServes := !p.report.Quorum && !slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.ServesUnseen })
	return (nobodyServes || p.cannotAuthenticate()) && (n.trustsIssuer() || p.needsCAFirst(n)) &&
		n.State.HasData && !n.changesPeerURL() && len(n.leafFiles()) > 0
}

// trustCA restarts one member at a time with a wider bundle. The members' own view,
// over SSH, takes the place of the usual health check.
func (e *executor) trustCA(ctx context.Context, step Step) error {
	for _, name := range step.Members {
		one := Step{Members: []string{name}}
		err := e.onEach(one, "trusts the current CA",
			func(n *Node, m *fleet.Machine) error { return e.widenTrust(ctx, n, m) })
		if err != nil {
			return err
		}
	}
	e.report = e.etcd.Observe(ctx)
	return nil
}

func (e *executor) widenTrust(ctx context.Context, n *Node, m *fleet.Machine) error {
	served := m.Session.Serves(ctx, m.State)
	if served {
		if err := e.progress.WaitAtMost(ctx, fleet.SettleTime,
			func() error { return e.checkOthersServe(ctx, m) }); err != nil {
			return err
		}
	}
	restart := func() error {
		e.progress.Logf("%s: restarting", m.Name)
		e.etcd.Disconnect(m.Name)
		if err := m.Session.Restart(ctx); err != nil || !served {
			return err
		}
		return fleet.WaitForMember(ctx, e.progress, m, func() error { return checkServes(ctx, m) })
	}
	bundle := n.widenedBundle()
	changed := n.requirements(append([]string{bundle.Path}, n.State.Pending...))
	err := n.install(ctx, m, Update{Write: []butane.File{bundle}, Changed: changed})
	if err == nil {
		err = restart()
	}
	if err != nil {
		e.progress.Logf("%s: rolling back to its earlier files", m.Name)
		if undoErr := errors.Join(m.Session.RollBack(ctx), m.Session.Activate(ctx, changed)); undoErr != nil {
			return errors.Join(err, undoErr)
		}
		err = errors.Join(err, restart())
	}
	return errors.Join(err, m.Session.Commit(ctx), n.refresh(ctx, m))
}

func checkServes(ctx context.Context, m *fleet.Machine) error {
	if !m.Session.Serves(ctx, m.State) {
		return errors.New("etcd does not serve its own peer certificate")
	}
	return nil
}

// checkOthersServe fails if the cluster would lose a quorum that it could keep while m restarts.
func (e *executor) checkOthersServe(ctx context.Context, m *fleet.Machine) error {
	members, others := max(len(m.Session.Peers(ctx, m.State)), 1), 0
	for _, other := range e.machines.Reached() {
		if other != m && other.Session.Serves(ctx, other.State) {
			others++
		}
	}
	if others < min(health.Majority(members), members-1) {
		return problem.New(fmt.Sprintf("restarting it would cost the quorum: %d of %d members would be left",
			others, members),
			"bring the others back first")
	}
	return nil
}

func (e *executor) deliverCertificates(ctx context.Context, step Step) error {
	err := e.onEach(step, "has its new certificates", func(n *Node, m *fleet.Machine) error {
		resumed := len(n.State.Pending) > 0
		if err := e.installCertificates(ctx, n, m); err != nil || resumed {
			return err
		}
		return m.Session.Commit(ctx)
	})
	if err != nil {
		return err
	}
	for _, m := range e.machines.Reached() {
		if slices.Contains(step.Members, m.Name) && m.State.Active && m.State.Hold == "" {
			e.waitLater(m)
		}
	}
	// They may be all that the cluster lacked. If not, the next steps see no quorum.
	_ = e.waitForQuorum(ctx)
	return nil
}

// installCertificates rolls back if the member served before, and does not accept its new certificates.
func (e *executor) installCertificates(ctx context.Context, n *Node, m *fleet.Machine) error {
	undo := rollback{before: n.State}
	served := n.ServesUnseen && m.Session.Serves(ctx, m.State)
	err := m.Session.Install(ctx, n.leafFiles(), nil)
	if err == nil && served {
		err = e.checkNewCertificates(ctx, m)
	}
	if err != nil {
		return e.rollBack(ctx, n, m, undo, err)
	}
	return nil
}

// checkNewCertificates has the member's etcd judge its new peer certificate, by its
// own clock and the CAs that it has loaded. Open connections would hide a fault.
func (e *executor) checkNewCertificates(ctx context.Context, m *fleet.Machine) error {
	if e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error { return checkServes(ctx, m) }) != nil {
		return problem.New("etcd does not serve with its new certificates",
			"compare its clock with this machine's, and see `etcdgen certs list`")
	}
	return nil
}

func isIssuerOf(leaf *x509.Certificate) func(ca *x509.Certificate) bool {
	return func(ca *x509.Certificate) bool { return leaf.CheckSignatureFrom(ca) == nil }
}
