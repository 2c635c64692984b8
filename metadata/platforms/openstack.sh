# The EC2-style path tells one IPv4 address, which may be the public one. The
# list of ports has no addresses for DHCP networks, so those are read from the
# interfaces.
list_candidates() {
	local reply entries
	reply=$(get /latest/meta-data/local-ipv4) || return
	if [[ $family == 4 ]]; then
		word_candidates "$reply"
	fi
	reply=$(get_optional /openstack/2018-08-27/network_data.json) || return
	entries=$(query_json "$reply" '.links[] | "\(.ethernet_mac_address // empty),dhcp"') || return
	nic_candidates "$entries"
}
