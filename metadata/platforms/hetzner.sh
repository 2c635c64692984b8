# The reply is a YAML list, not in the order of the interfaces. Alias addresses
# move between machines, so only each network's "ip" counts.
ask() {
	get /hetzner/v1/metadata/private-networks &&
		offered=$(sed -n 's/^[- ] ip: //p' <<<"$reply")
}
