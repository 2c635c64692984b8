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

# check_source_address NAME ADDRESS notes a route that the peer would refuse: etcd
# accepts a member only from an address that the member's name resolves to.
check_source_address() {
	local name=$1 route
	route=$(ip route get "$2" 2>&1)
	if [[ $route =~ src\ ([^ ]+) && ${BASH_REMATCH[1]} != "$PRIVATE_IP" ]]; then
		note "traffic to $name would leave from ${BASH_REMATCH[1]}, not from $PRIVATE_IP"
	fi
}
