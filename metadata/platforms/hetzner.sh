# The reply is a YAML list, not in the order of the interfaces. Alias addresses
# move between machines, so only each network's "ip" counts.
list_candidates() {
	local reply
	reply=$(get /hetzner/v1/metadata/private-networks) || return
	word_candidates "$(sed -n 's/^[- ] ip: //p' <<<"$reply")"
}
