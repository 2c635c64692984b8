package network

import (
	"net"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

func canonicalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// serveDNS answers until the socket is closed. No answer is long enough to need TCP.
func (n *Network) serveDNS(socket net.PacketConn) {
	query := make([]byte, 1500)
	for {
		size, client, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		if reply, ok := n.plan.Load().answer(query[:size]); ok {
			_, _ = socket.WriteTo(reply, client) // the client asks again
		}
	}
}

// answer knows the plan's names, and says of any other that it does not exist.
func (p Plan) answer(query []byte) ([]byte, bool) {
	var parser dnsmessage.Parser
	asked, err := parser.Start(query)
	if err != nil || asked.Response {
		return nil, false
	}
	question, err := parser.Question()
	if err != nil {
		return nil, false
	}
	reply := dnsmessage.Message{Questions: []dnsmessage.Question{question}, Header: dnsmessage.Header{
		ID: asked.ID, Response: true, Authoritative: true, RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}}
	// A name may lead elsewhere after an update.
	record := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 5}
	switch address, known := p.Names[canonicalName(question.Name.String())]; {
	case !known:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA && address.Is4():
		reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: address.As4()}}}
	case question.Type == dnsmessage.TypeAAAA && address.Is6():
		reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
	}
	packed, err := reply.Pack()
	return packed, err == nil
}
