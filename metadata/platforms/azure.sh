# The list of interfaces is in no particular order.
list_candidates() {
	local reply addresses
	reply=$(get '/metadata/instance/network/interface?api-version=2021-12-13&format=json' -H 'Metadata: true') || return
	addresses=$(query_json "$reply" '.[]["ipv\($family)"].ipAddress[]?.privateIpAddress // empty') || return
	word_candidates "$addresses"
}
