host_of() {
	local host_and_port=${1#*//}
	echo "${host_and_port%:*}"
}

# resolve URL prints the addresses of its host, one to a line.
resolve() {
	local host
	host=$(host_of "$1")
	getent ahosts "${host//[][]/}" | awk '/STREAM/ { print $1 }'
}

is_local_address() {
	[[ $(ip -o addr show to "$1") ]]
}

# etcd-metadata reads the record, to choose this address again. One that was taken
# only because the member's own came late must not replace it: no peer calls there.
# The name may follow a move only after etcd has started, so this waits for it.
record_address() {
	local record=$data_dir/etcdgen/address
	grep -qsxF "$PRIVATE_IP" "$record" && return
	until [[ ! -s $record ]] || resolve "$own_url" | grep -qxF "$PRIVATE_IP"; do
		sleep 5
	done
	echo "$PRIVATE_IP" >"$record"
}

# etcd accepts a member only from an address that the member's name resolves to, and
# cannot be told which to send from. Linux may prefer one that appears later, as from a
# router's advertisement. A rule outlasts that, and a route would not outlast the
# network manager. It covers this script and etcd, and the usual port, which the
# peers may still have.
keep_address() {
	local table='table inet etcdgen-source' family=ip
	[[ $PRIVATE_IP != *:* ]] || family=ip6
	record_address &>/dev/null &
	nft "add $table; delete $table; $table {
		chain peers {
			type nat hook postrouting priority 99
			meta skuid { 0, 232 } oif != lo tcp dport { 2380, $listen_port } snat $family to $PRIVATE_IP
		}
	}"
}
