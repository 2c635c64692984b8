# The reply names the interfaces on Private Networks but not their addresses.
# Its private_ip is an old NAT address, outside those networks.
list_candidates() {
	local reply entries
	reply=$(get '/conf?format=json') || return
	entries=$(query_json "$reply" '.private_nics[]? | "\(.mac_address),dhcp"') || return
	nic_candidates "$entries"
}
