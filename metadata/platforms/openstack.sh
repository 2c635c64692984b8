# The EC2-style path tells one IPv4 address, which may be the public one. The other
# reply lists links, and the networks on each. A network has an address if the guest
# is to set it; with DHCP only the interface knows it.
list_candidates() {
	local reply entries kind entry
	reply=$(get /latest/meta-data/local-ipv4) || return
	if [[ $family == 4 ]]; then
		word_candidates "$reply"
	fi
	reply=$(get_optional /openstack/2018-08-27/network_data.json) || return
	entries=$(query_json "$reply" '
		(.networks // []) as $all | .links[] | . as $link |
		(.ethernet_mac_address // .vlan_mac_address // empty) as $mac |
		(if .type == "bond" or .type == "vlan" then "stacked" else "port" end) as $kind |
		[$all[] | select(.link == $link.id and (.type | startswith("ipv\($family)")))] |
		if $all == [] then "\($kind) \($mac),dhcp"
		elif . == [] then "unused \($mac),"
		else .[] | (.ip_address // "" | split("/")) as [$address, $length] |
			if .type != "ipv\($family)" or $address == null then "\($kind) \($mac),dhcp"
			elif $family == "6" or $kind == "stacked" then "\($kind) \($mac),\($address)"
			else "\($kind) \($mac),\($address),\($length // .netmask),\($link.mtu // "")" end
		end') || return
	while read -r kind entry; do
		link_candidates "$kind" "$entry" || return
	done <<<"$entries"
}

# link_candidates KIND ENTRY prints the candidates of one link. The user's Butane has to
# make a bond or a VLAN. An address that the user has set counts, in place of the
# platform's, and also on a link that has no network of this family.
link_candidates() {
	local kind=$1 entry=$2 mac address present
	IFS=, read -r mac address _ <<<"$entry"
	present=$(addresses_with_mac "${mac,,}")
	if [[ $kind == port && $address == dhcp || $address && ! $present ]]; then
		nic_candidates "$entry"
	elif [[ $address && $'\n'$present$'\n' == *$'\n'"$address"$'\n'* ]]; then
		word_candidates "$address"
	else
		word_candidates "$present"
	fi
}

# A bond has the MAC of its ports, and a VLAN that of its parent.
addresses_with_mac() {
	local device details
	while read -r _ device details; do
		if [[ $1 && $details == *"link/ether $1 "* ]]; then
			leased_addresses "${device%%[@:]*}"
		fi
	done < <(ip -o link)
}
