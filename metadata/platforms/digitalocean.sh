# The anchor address is in 10.0.0.0/8 too, but on the public interface.
# Whether the private interface gets DHCP depends on the image.
list_candidates() {
	local reply entries
	reply=$(get /metadata/v1.json) || return
	entries=$(query_json "$reply" '
		.interfaces.private[]? | [.mac, .ipv4.ip_address, .ipv4.netmask] | join(",")') || return
	nic_candidates "$entries"
}
