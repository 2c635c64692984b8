# configure_interface ADDRESS DEVICE,MAC,MASK,MTU sets the chosen address, if the
# platform leaves that to the guest and nobody has done it. Other interfaces are
# left alone, no gateway is set, and nothing outlasts a reboot.
configure_interface() {
	local address=$1 device mac mask mtu
	IFS=, read -r device mac mask mtu <<<"$2"
	if [[ ! $mask ]]; then
		set_mtu "$device" "$mtu"
		return
	fi
	if is_up "$address"; then
		return 0
	fi

	# The length of a dotted netmask is the number of its leading ones.
	if [[ $(to_binary "$mask") =~ ^4(1+)0*$ ]]; then
		mask=${#BASH_REMATCH[1]}
	fi
	if ! is_ipv4 "$address" || [[ ! $mask =~ ^([1-9]|[12][0-9]|3[0-2])$ ]]; then
		fail "the reply has no valid netmask for $address; check platform"
	elif [[ ! $device ]]; then
		fail "no interface has the MAC $mac of $address; attach the private network, or reboot if it is attached"
	elif [[ $(ip route show default dev "$device") ]]; then
		# A new profile for the uplink could cut the machine off.
		fail "$address belongs on $device, which carries the default route; set the address in your own Butane"
	else
		set_address "$device" "$address/$mask" "$mtu"
	fi
}

# set_mtu DEVICE MTU is for an interface that has DHCP. A new profile would mean a
# second DHCP exchange, which on Vultr can bring a wrong address.
set_mtu() {
	local device=$1 mtu=$2 error
	if [[ $device && $mtu ]] && ! error=$(ip link set dev "$device" mtu "$mtu" 2>&1); then
		fail "cannot set MTU $mtu on $device ($error); check the private network's MTU"
	fi
}

# set_address DEVICE ADDRESS/LENGTH MTU goes through the network manager, which
# would drop an address that it did not ask for. Setting it with ip as well, to
# save time, can leave networkd with a failed link.
set_address() {
	local device=$1 address=$2 method=set_with_ip error
	if [[ -d /run/NetworkManager ]]; then
		method=set_with_networkmanager
	elif [[ -e /run/systemd/netif/state ]]; then
		method=set_with_networkd
	fi
	# If the last try got this far, its cause names the wait and must stay the
	# last line of the log. last_cause belongs to main.
	if [[ $last_cause != "cannot set "* && $last_cause != *" is not up"* ]]; then
		echo "setting the private address: waiting for $address on $device" >&2
	fi
	if ! error=$("$method" "$@" 2>&1); then
		fail "cannot set $address on $device (${error//$'\n'/ }); set the address in your own Butane"
	fi
}
