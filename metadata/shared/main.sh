# find_address makes one try. It prints "ADDRESS DEVICE" once etcd can listen on
# the address, in the kernel's spelling.
find_address() {
	local candidate address interface device local_address flags
	candidate=$(choose_address) || return
	read -r address interface <<<"$candidate"
	configure_interface "$address" "$interface" || return

	read -r _ device _ local_address flags < <(show_address "$address")
	# An IPv6 address cannot be bound while it is tentative.
	if [[ ! $device || $flags == *tentative* ]]; then
		fail "$address is not up, or is tentative; check the interface"
	else
		echo "${local_address%/*} $device"
	fi
}

log_cause() {
	echo "no private address: $1" >&2
}

# main makes one bounded attempt; etcd-member.service starts the next.
main() {
	local outcome last_cause='' since address device
	# The outcome is the result of a try that succeeds, or the cause of one that fails.
	until outcome=$(find_address 3>&1); do
		# A cause is logged when it changes, so the last line is always the current one.
		if [[ $outcome != "$last_cause" ]]; then
			log_cause "$outcome"
			# shellcheck disable=SC2034 # Only metal asks how long a cause has lasted.
			last_cause=$outcome since=$SECONDS
		fi
		((SECONDS < ATTEMPT_SECONDS)) || return
		sleep 1
	done
	read -r address device <<<"$outcome"

	# The file lets etcd start, so the firewall comes first.
	if ! update_firewall "$device"; then
		log_cause "cannot load the firewall; check nft or network.firewall"
		return 1
	fi
	write_output "$address" || return
	echo "private address: $address on $device"
}

main
