# Only the first VNIC gets DHCP; the guest sets the IPv4 address of the others.
list_candidates() {
	local reply entries
	reply=$(get /opc/v2/vnics/ -H 'Authorization: Bearer Oracle') || return
	entries=$(query_json "$reply" '
		to_entries[] | .key as $position | .value |
		if $family == "6" then "\(.macAddr),\(.ipv6Addresses[]?)"
		else [.macAddr, .privateIp, (select($position > 0) | .subnetCidrBlock | split("/")[1])] | join(",")
		end') || return
	nic_candidates "$entries"
}
