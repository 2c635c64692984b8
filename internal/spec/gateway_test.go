package spec

import (
	"strings"
	"testing"
)

func TestTheCommonGatewayIsCheckedInEachMembersSubnet(t *testing.T) {
	const a, b = "ip: 10.0.1.11", "ip: 10.0.1.12"
	wantEach(t, problemsOf(t, inRacks("gateway: 10.0.255.255", a, b)),
		"network.static.gateway: 10.0.255.255 is the network or broadcast address of 10.0.0.0/16")
	wantEach(t, problemsOf(t, inRacks("gateway: 10.0.1.255", rack1, rack2)),
		"network.static.gateway: 10.0.1.255 is the network or broadcast address of 10.0.1.0/24")

	wantEach(t, warningsOf(t, reachable(inRacks("gateway: 10.0.0.0", a, b))), "an even number", "is the network address")
	pointToPoint := strings.Replace(rack1, "0/24", "10/31", 1)
	wantEach(t, warningsOf(t, reachable(inRacks("gateway: 10.0.1.10", pointToPoint, rack2))), "an even number")
}
