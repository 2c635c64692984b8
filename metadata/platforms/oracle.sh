# Only the first VNIC gets DHCP; the guest sets the IPv4 address of the others. One
# with only IPv6, or in a layer 2 network, has no privateIp.
list_candidates() {
	local reply entries candidates
	reply=$(get /opc/v2/vnics/ -H 'Authorization: Bearer Oracle') || return
	entries=$(query_json "$reply" '
		to_entries[] | .key as $position | .value |
		if $family == "6" then "\(.macAddr),\(.ipv6Addresses[]?)"
		else select(.privateIp // "" | . != "" and . != "<null>") |
			[.macAddr, .privateIp, (select($position > 0) | .subnetCidrBlock | split("/")[1])] | join(",")
		end') || return
	candidates=$(nic_candidates "$entries") || return
	check_vlans "$reply" || return
	primary_candidates "$candidates"
}

# On bare metal, which alone has a nicIndex, a further VNIC on a port is a VLAN that
# the guest has to make. A virtual machine's VNICs have tags too, but never see them.
check_vlans() {
	local tagged address
	tagged=$(query_json "$1" '.[] | select(has("nicIndex") and .vlanTag > 0) | .privateIp // empty') || return
	for address in $tagged; do
		if [[ $family == 4 ]] && fits_settings "$address" "$networks" '' && ! is_up "$address"; then
			fail "$address is on a VLAN, which is not supported; set it up in your own Butane, or change network.cidr"
			return
		fi
	done
}
