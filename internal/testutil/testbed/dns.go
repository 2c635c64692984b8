//go:build linux

package testbed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// SetRecord makes a name resolve to these addresses, or to none, whatever was
// rendered and wherever its machine is.
func (b *Bed) SetRecord(host string, addresses ...netip.Addr) {
	b.t.Helper()
	b.mu.Lock()
	b.overrides[host] = addresses
	b.mu.Unlock()
	b.publishDNS()
}

// SetDNS starts or stops the DNS server.
func (b *Bed) SetDNS(up bool) {
	b.t.Helper()
	b.dnsStopped = !up
	b.publishDNS()
}

// records returns what an operator would have put into DNS: a member's ip, or
// else the address that its machine turned out to have.
func (b *Bed) records() map[string][]netip.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := map[string][]netip.Addr{}
	for _, m := range b.machines {
		if m.Name == m.member && m.Host != "" {
			records[m.Host] = []netip.Addr{m.IP}
		}
		if member, err := b.Cluster.Member(m.Name); err == nil && member.Hostname != "" {
			records[member.Hostname] = []netip.Addr{m.IP}
			if member.IP.IsValid() {
				records[member.Hostname] = []netip.Addr{member.IP}
			}
		}
	}
	for host, addresses := range b.overrides {
		records[host] = addresses
	}
	return records
}

// dnsConfig is the rendered dnsmasq.conf, and the records that it cannot know.
func (b *Bed) dnsConfig() string {
	config := "local=/test/\nlocal=/internal/\nlocal=/arpa/\n"
	records := b.records()
	// A cluster without a domain has no such file.
	rendered, _ := os.ReadFile(b.Out("dns", "dnsmasq.conf"))
	for line := range strings.Lines(string(rendered)) {
		if record, ok := strings.CutPrefix(line, "host-record="); ok {
			host, _, _ := strings.Cut(record, ",")
			if _, overridden := b.overrides[host]; overridden {
				continue
			}
			delete(records, host)
		}
		config += line
	}
	for host, addresses := range records {
		for _, address := range addresses {
			config += fmt.Sprintf("host-record=%s,%s\n", host, address)
		}
	}
	return config
}

// publishDNS restarts dnsmasq if its records have changed.
func (b *Bed) publishDNS() {
	b.t.Helper()
	file := filepath.Join(b.root, "dnsmasq.conf")
	config := slices.Sorted(strings.Lines(b.dnsConfig()))
	served, _ := os.ReadFile(file)
	if b.dnsmasq != nil && (b.dnsStopped || string(served) != strings.Join(config, "")) {
		_ = b.dnsmasq.Process.Kill()
		_ = b.dnsmasq.Wait()
		b.dnsmasq = nil
	}
	if b.dnsmasq != nil || b.dnsStopped {
		return
	}
	must.Succeed(b.t, os.WriteFile(file, []byte(strings.Join(config, "")), 0o644))
	b.dnsmasq = b.hub.Command("dnsmasq", "--no-daemon", "--no-resolv", "--no-hosts", "--log-facility=-",
		"--conf-file="+file)
	log, err := b.dnsmasq.StderrPipe()
	must.Succeed(b.t, err, b.dnsmasq.Start())
	// Its sockets are open before it logs anything.
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "started"); {
		if last := lines.Text(); !lines.Scan() {
			b.t.Fatalf("dnsmasq did not start: %s", last)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
}

// DialContext connects from the machine, and knows the cluster's names.
func (m *Machine) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if addresses := m.bed.records()[host]; len(addresses) > 0 {
		host = addresses[0].String()
	}
	return m.Net.DialContext(ctx, network, net.JoinHostPort(host, port))
}
