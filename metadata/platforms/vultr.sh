# A VPC interface ("private") gets no DHCP and needs an MTU of 1450. The only
# interface of a VPC-only instance ("evpn") has the word "dhcp" for an address.
list_candidates() {
	local reply entries candidates
	reply=$(get /v1.json) || return
	entries=$(query_json "$reply" '
		.interfaces[] | select(."network-type" | . == "private" or . == "evpn") |
		select(.ipv4.address // "" | . != "") | [.mac, .ipv4.address] +
		if .unconfigured then [] else [.ipv4.netmask, (.mtu // 1450 | tostring)] end | join(",")') || return
	candidates=$(nic_candidates "$entries") || return
	without_fallback_lease "$candidates"
}

# A VPC-only instance can get a lease in 100.64.0.0/24, outside its VPC, where no peer
# can reach it. It counts only if network.cidr or ip asks for it.
without_fallback_lease() {
	local address interface fallback='' usable=''
	while read -r address interface; do
		if [[ $address == 100.64.0.* && ! $PRIVATE_CIDR$DECLARED_IP ]]; then
			fallback=$address
		else
			usable+="$address $interface"$'\n'
		fi
	done <<<"$1"
	if [[ $fallback && ! $usable ]]; then
		fail "the lease $fallback is a fallback from outside the VPC; reboot for a new lease, and set network.cidr"
	else
		printf %s "$usable"
	fi
}
