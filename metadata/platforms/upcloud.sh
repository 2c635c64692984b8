# The "utility" network is in 10.0.0.0/8 too, but spans the whole account. The
# guest sets an address whose network has DHCP turned off.
list_candidates() {
	local reply entries candidates
	reply=$(get /metadata/v1.json) || return
	entries=$(query_json "$reply" '
		.network.interfaces[] | select(.type == "private") | .mac as $mac |
		.ip_addresses[]? | select(.family == "IPv\($family)" and (.floating | not)) |
		[$mac, .address, (select(.dhcp == false) | .network | split("/")[1])] | join(",")') || return
	candidates=$(nic_candidates "$entries") || return
	primary_candidates "$candidates"
}
