# A VPC interface ("private") gets no DHCP and needs an MTU of 1450. The only
# interface of a VPC-only instance ("evpn") has the word "dhcp" for an address.
list_candidates() {
	local reply entries
	reply=$(get /v1.json) || return
	entries=$(query_json "$reply" '
		.interfaces[] | select(."network-type" | . == "private" or . == "evpn") |
		[.mac, .ipv4.address] +
		if .unconfigured then [] else [.ipv4.netmask, (.mtu // 1450 | tostring)] end | join(",")') || return
	nic_candidates "$entries"
}
