package render

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// dnsTTL is short, since a member that gets a new address is refused by its peers until they see it.
const dnsTTL = 60

const dnsmasqPath = "dns/dnsmasq.conf"

// A Record is one DNS record. Its JSON form is part of the output.
type Record struct {
	Name string `json:"name"`
	Type string `json:"type"`
	TTL  int    `json:"ttl"`
	// Value is the record's data as a zone file has it.
	Value  string `json:"value"`
	Member string `json:"member"`
	// Target and Port repeat an SRV record's value for providers that want it in parts.
	Target string `json:"target,omitempty"`
	Port   int    `json:"port,omitempty"`
}

// Records is every record that is known: a member has no address record here unless
// its ip is in the file, or apply has found it.
func Records(c *spec.Cluster) []Record {
	records := []Record{}
	for _, m := range c.Members {
		if m.Hostname != "" && m.Address().IsValid() {
			records = append(records, Record{
				Name: m.Hostname, Type: AddressType(c), TTL: dnsTTL, Value: m.Address().String(), Member: m.Name,
			})
		}
	}
	if c.Domain == "" {
		return records
	}
	addService := func(service string, port int) {
		for _, m := range c.Members {
			records = append(records, Record{
				Name: service + "._tcp." + c.Domain, Type: "SRV", TTL: dnsTTL,
				Value:  fmt.Sprintf("0 0 %d %s.", port, m.Hostname),
				Member: m.Name, Target: m.Hostname, Port: port,
			})
		}
	}
	addService("_etcd-client-ssl", c.Etcd.ClientPort)
	addService("_etcd-server-ssl", c.Etcd.PeerPort)
	return records
}

// AddressType is the type of the members' address records.
func AddressType(c *spec.Cluster) string {
	if c.IPv6() {
		return "AAAA"
	}
	return "A"
}

func (r *Renderer) dnsFiles() []File {
	c, records := r.cluster, Records(r.cluster)
	if len(records) == 0 && c.PXE != nil {
		return []File{publicFile(dnsmasqPath, r.dhcpConfig())}
	}
	if len(records) == 0 {
		return nil
	}
	var zone, dnsmasq, missing strings.Builder
	for _, record := range records {
		if c.Domain != "" && !strings.HasSuffix("."+record.Name, "."+c.Domain) {
			zone.WriteString("; belongs in another zone: ")
		}
		fmt.Fprintf(&zone, "%s. %d IN %s %s\n", record.Name, record.TTL, record.Type, record.Value)
		if record.Type == "SRV" {
			fmt.Fprintf(&dnsmasq, "srv-host=%s,%s,%d\n", record.Name, record.Target, record.Port)
		} else {
			fmt.Fprintf(&dnsmasq, "host-record=%s,%s\n", record.Name, record.Value)
		}
	}
	for _, m := range c.Members {
		switch {
		case m.Hostname == "" || m.Address().IsValid():
		case c.FindsAddresses():
			fmt.Fprintf(&missing, "# %s has no address yet. Run etcdgen apply, and then render again.\n", m.Hostname)
		default:
			fmt.Fprintf(&missing, "# %s needs an %s record for the private address that it gets.\n",
				m.Hostname, AddressType(c))
		}
	}
	asJSON, _ := json.MarshalIndent(records, "", "  ") // strings and numbers cannot fail
	return []File{
		publicFile("dns/zone", strings.ReplaceAll(missing.String(), "#", ";")+zone.String()),
		publicFile("dns/hosts", missing.String()+r.hostsLines()),
		publicFile(dnsmasqPath, missing.String()+dnsmasq.String()+r.dhcpConfig()),
		publicFile("dns/records.json", append(asJSON, '\n')),
	}
}

func (r *Renderer) hostsLines() string {
	var lines strings.Builder
	for _, record := range Records(r.cluster) {
		if record.Type != "SRV" {
			lines.WriteString(record.Value + " " + record.Name + "\n")
		}
	}
	return lines.String()
}
