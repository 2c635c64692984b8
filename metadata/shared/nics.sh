# leased_addresses DEVICE prints the interface's addresses. Temporary IPv6
# addresses change every day, and do not count.
leased_addresses() {
	ip -o -"$family" addr show dev "$1" scope global | awk '!/temporary/ { sub("/.*", "", $4); print $4 }'
}

# is_nic_entry NIC ADDRESS MASK MTU checks the fields of a reply before they can
# reach a command, a file or the log.
is_nic_entry() {
	local nic=$1 address=$2 mask=$3 mtu=$4
	[[ $nic =~ ^([0-9]|([0-9a-f]{2}:){5}[0-9a-f]{2})?$ ]] || return
	[[ $mask =~ ^[0-9.]*$ && $mtu =~ ^[0-9]*$ ]] || return
	[[ $address == dhcp ]] || is_address "$address"
}

# nic_candidates ENTRIES matches the platform's interfaces with the machine's, and
# prints a candidate for each address. There is one entry to a line:
#
#	NIC,ADDRESS,MASK,MTU
#
# NIC is a MAC address, a position among the Ethernet interfaces, or empty.
# ADDRESS is "dhcp" if only the interface knows it. MASK, a length or a dotted
# netmask, is there only if the guest has to set the address. MTU is optional.
nic_candidates() {
	local nic address mask mtu device mac details addresses macs=()
	local -A device_of=()
	while read -r _ device details; do
		if [[ $details =~ link/ether\ ([0-9a-f:]+) ]]; then
			mac=${BASH_REMATCH[1]}
			macs+=("$mac")
			# ip prints "eth1:" or "vlan5@eth1:". A VLAN shares the MAC of its
			# parent, which is listed first and is the one that is meant.
			device_of[$mac]=${device_of[$mac]-${device%%[@:]*}}
		fi
	done < <(ip -o link)

	while IFS=, read -r nic address mask mtu; do
		[[ $nic$address ]] || continue
		if ! is_nic_entry "${nic,,}" "$address" "$mask" "$mtu"; then
			fail "the reply is not an address; check platform"
			return
		fi

		mac=${nic,,}
		if [[ $nic == [0-9] ]]; then
			mac=${macs[nic]-}
		fi
		# The device is empty until the interface has been attached.
		device=${mac:+${device_of[$mac]-}}

		addresses=$address
		if [[ $address == dhcp ]]; then
			if [[ $PRIVATE_INTERFACE && $PRIVATE_INTERFACE != "$device" ]]; then
				continue
			fi
			addresses=${device:+$(leased_addresses "$device")}
			# With nothing to choose by, the lease that is missing could be the right one.
			if [[ ! $addresses && ! $PRIVATE_CIDR$DECLARED_IP ]]; then
				fail "the private interface ${device:-$mac} has no address; check DHCP on that network"
				return
			fi
		fi
		for address in $addresses; do
			echo "$address $device,$mac,$mask,$mtu"
		done
	done <<<"$1"
}
