# IMDSv2 wants a token with every request. It has a page for the machine's first
# address, and one for all those of each interface. A page is missing where there
# is no address of that family. networks belongs to choose_address.
list_candidates() {
	local interfaces=/latest/meta-data/network/interfaces/macs/
	local page=local-ipv4 token header reply macs mac address
	if [[ $family == 6 ]]; then
		page=ipv6
	fi
	token=$(get /latest/api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60') || return
	header="X-aws-ec2-metadata-token: $token"

	reply=$(get_optional "/latest/meta-data/$page" -H "$header") || return
	word_candidates "$reply"

	macs=$(get_optional "$interfaces" -H "$header") || return
	for mac in $macs; do
		# The MAC, with its slash, becomes part of a URL that may be logged.
		if [[ ! $mac =~ ^[0-9a-f:]{17}/$ ]]; then
			fail "the reply is not an address; check platform"
			return
		fi
		reply=$(get_optional "$interfaces$mac${page}s" -H "$header") || return
		# The primary address is first. A secondary one counts only if the settings rule out those before it.
		for address in $reply; do
			word_candidates "$address"
			fits_settings "$address" "$networks" '' && break
		done
	done
	return 0
}
