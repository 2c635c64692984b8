# What is known of the interface behind an offered address.
declare -A device_of mac_of mask_of mtu_of

# offer_nics offers the addresses in $reply, one to a line:
#
#	NIC,ADDRESS,MASK,MTU
#
# NIC is a MAC address, or a position among the Ethernet interfaces. ADDRESS is
# "dhcp" if only the interface knows it. MASK, a length or a dotted netmask, is
# there only if the guest has to set the address. MTU is optional.
offer_nics() {
	local nic address mask mtu name mac rest addresses links=() link
	device_of=()
	while read -r _ name rest; do
		[[ $rest =~ link/ether\ ([0-9a-f:]+) ]] && links+=("${name%%[@:]*} ${BASH_REMATCH[1]}")
	done < <(ip -o link)

	while IFS=, read -r nic address mask mtu; do
		[[ $nic$address ]] || continue
		nic=${nic,,}
		[[ $nic,$mask,$mtu =~ ^([0-9]|([0-9a-f]{2}:){5}[0-9a-f]{2})?,[0-9.]*,[0-9]*$ ]] &&
			{ [[ $address == dhcp ]] || parse "$address"; } ||
			fail "the reply is not an address; check platform" || return

		[[ $nic != ? ]] || nic=${links[nic]#* }
		name='' mac=$nic
		for link in "${links[@]}"; do
			# A VLAN shares the MAC of its parent, which is listed first.
			[[ $name || ${link#* } != "$mac" ]] || name=${link% *}
		done

		addresses=$address
		if [[ $address == dhcp ]]; then
			[[ ${PRIVATE_INTERFACE:-$name} == "$name" ]] || continue
			addresses=${name:+$(ip -o -"$family" addr show dev "$name" scope global | awk '!/temporary/ { sub("/.*", "", $4); print $4 }')}
			# With nothing to choose by, the lease that is missing could be the right one.
			[[ $addresses$PRIVATE_CIDR$DECLARED_IP ]] ||
				fail "the private interface ${name:-$mac} has no address; check DHCP on that network" || return
		fi
		for address in $addresses; do
			offered+=" $address"
			device_of[$address]=$name mac_of[$address]=$mac mask_of[$address]=$mask mtu_of[$address]=$mtu
		done
	done <<<"$reply"
}

on_interface() {
	[[ ${device_of[$1]} == "$PRIVATE_INTERFACE" ]] || locate "$1"
}
