# Interfaces are listed in the machine's order, without MACs. The guest sets a
# VLAN's address; a VPC's comes by DHCP and is not in the reply. An address in
# ipv4.private shares the public interface with other customers, so it is never
# set here, and is usable only if the user has set it.
list_candidates() {
	local token reply entries
	token=$(get /v1/token -X PUT -H 'Metadata-Token-Expiry-Seconds: 60') || return
	reply=$(get /v1/network -H "Metadata-Token: $token" -H 'Accept: application/json') || return
	entries=$(query_json "$reply" '
		(.ipv4.private[]? | ",\(split("/")[0])"),
		(.interfaces // [] | to_entries[] |
			if .value.purpose == "vpc" then "\(.key),dhcp"
			else "\(.key),\(.value.ipam_address // "" | select(. != "") | split("/") | join(","))" end)') || return
	nic_candidates "$entries"
}
