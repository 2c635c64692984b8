# Each of these sets an address, and prints the reason if it cannot.

set_with_ip() {
	local device=$1 address=$2 mtu=$3
	ip link set dev "$device" up ${mtu:+mtu "$mtu"} || return
	ip addr replace "$address" dev "$device"
}

# The connection is kept in memory, and outranks the default one with DHCP.
set_with_networkmanager() {
	local device=$1 address=$2 mtu=$3
	nmcli connection delete etcd-metadata &>/dev/null
	nmcli connection add save no type ethernet con-name etcd-metadata ifname "$device" \
		connection.autoconnect-priority 100 ethernet.mtu "${mtu:-0}" \
		ipv4.method manual ipv4.addresses "$address" ipv4.never-default yes ipv6.method disabled >/dev/null || return
	nmcli --wait 10 connection up etcd-metadata >/dev/null
}

# The file sorts after a user's own 10-*.network and before Flatcar's defaults.
set_with_networkd() {
	local device=$1 address=$2 mtu=$3
	mkdir -p /run/systemd/network || return
	printf '%s\n' '[Match]' "Name=$device" '[Link]' ${mtu:+"MTUBytes=$mtu"} \
		'[Network]' "Address=$address" IPv6AcceptRA=no >/run/systemd/network/20-etcd-metadata.network || return
	networkctl reload || return
	# The reload returns before the address is set. Allow five seconds for that.
	for _ in {1..25}; do
		sleep 0.2
		if is_up "${address%/*}"; then
			return 0
		fi
	done
	echo "networkd has not set it: no carrier, or an earlier .network file matches"
	return 1
}
