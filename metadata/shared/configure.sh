# configure ADDRESS sets the chosen address on its interface, if the platform
# leaves that to the guest and nobody has done it. Other interfaces are left
# alone, no gateway is set, and nothing outlasts a reboot.
configure() {
	local name=${device_of[$1]} mask=${mask_of[$1]} mtu=${mtu_of[$1]} error
	if [[ ! $mask ]]; then
		# A new profile would mean a second DHCP exchange, which on Vultr can
		# bring a wrong address.
		[[ ! $mtu || ! $name ]] || error=$(ip link set dev "$name" mtu "$mtu" 2>&1) ||
			fail "cannot set MTU $mtu on $name ($error); check the private network's MTU"
		return
	fi
	locate "$1" && return

	if parse "$mask" && [[ $bits =~ ^4(1+)0*$ ]]; then
		mask=${#BASH_REMATCH[1]}
	fi
	[[ $1/$mask =~ ^[0-9.]+/([1-9]|[12][0-9]|3[0-2])$ ]] ||
		fail "the reply has no valid netmask for $1; check platform" || return
	[[ $name ]] ||
		fail "no interface has the MAC ${mac_of[$1]} of $1; attach the private network, or reboot if it is attached" || return
	[[ ! $(ip route show default dev "$name") ]] ||
		fail "$1 belongs on $name, which carries the default route; set the address in your own Butane" || return

	error=$(set_address "$name" "$1/$mask" "$mtu" 2>&1) ||
		fail "cannot set $1/$mask on $name (${error//$'\n'/ }); set the address in your own Butane"
}

# set_address DEVICE ADDRESS/LENGTH MTU goes through the network manager, which
# would drop an address that it did not ask for. Setting it with ip as well, to
# save time, can leave networkd with a failed link.
set_address() {
	if [[ -d /run/NetworkManager ]]; then
		tell_networkmanager "$@"
	elif [[ -e /run/systemd/netif/state ]]; then
		tell_networkd "$@"
	else
		ip link set dev "$1" up ${3:+mtu "$3"} && ip addr replace "$2" dev "$1"
	fi
}

tell_networkmanager() {
	nmcli connection delete etcd-metadata &>/dev/null
	nmcli connection add save no type ethernet con-name etcd-metadata ifname "$1" \
		connection.autoconnect-priority 100 ethernet.mtu "${3:-0}" \
		ipv4.method manual ipv4.addresses "$2" ipv4.never-default yes ipv6.method disabled >/dev/null &&
		nmcli --wait 10 connection up etcd-metadata >/dev/null
}

# The file sorts after a user's own 10-*.network and before Flatcar's defaults.
tell_networkd() {
	mkdir -p /run/systemd/network &&
		printf '%s\n' '[Match]' "Name=$1" '[Link]' ${3:+"MTUBytes=$3"} \
			'[Network]' "Address=$2" IPv6AcceptRA=no >/run/systemd/network/20-etcd-metadata.network &&
		networkctl reload || return
	for _ in {1..25}; do
		sleep 0.2
		locate "${2%/*}" && return
	done
	echo "networkd has not set it: no carrier, or an earlier .network file matches"
	return 1
}
