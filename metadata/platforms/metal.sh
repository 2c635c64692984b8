is_container_network() {
	[[ $1 =~ ^(docker[0-9]|podman[0-9]|cni|kube-ipvs) ]]
}

local_addresses() {
	local device address flags
	while read -r _ device _ address flags; do
		# Container networks have private addresses too, and count only when named.
		if is_container_network "$device" && [[ $device != "$PRIVATE_INTERFACE" ]]; then
			continue
		fi
		# Temporary IPv6 addresses change every day.
		if [[ $flags != *temporary* ]]; then
			echo "${address%/*}"
		fi
	done < <(ip -o addr show scope global)
}

# At boot another address may be up before the member's own, or before the data disk
# that has its record. They get half of an attempt from then on, however late the link
# is. networks belongs to choose_address, and last_cause and since to main.
awaits_earlier_address() {
	local waited=0
	[[ $last_cause != *"may yet appear"* ]] || waited=$((SECONDS - since))
	if [[ $DECLARED_IP ]] || ((waited >= ATTEMPT_SECONDS / 2)); then
		return 1
	elif [[ -e /etc/systemd/system/var-lib-etcd.mount ]] && ! mountpoint -q /var/lib/etcd; then
		return 0
	fi
	in_networks "${earlier-}" "$networks" && ! is_up "$earlier"
}

# called_addresses ADDRESS... prints those that the member's peer URL leads to.
called_addresses() {
	local host called address
	host=$(sed -n 's|^ETCD_INITIAL_ADVERTISE_PEER_URLS=https://\(.*\):[0-9]*$|\1|p' /etc/etcd/etcd.env 2>/dev/null)
	[[ $host ]] || return 0
	called=$(getent ahosts "${host//[][]/}" | awk '/STREAM/ { print $1 }')
	for address; do
		! in_networks "$address" "$called" || echo "$address"
	done
}

# There is no service to ask: the settings choose among the local addresses.
list_candidates() {
	local addresses address fitting=() called=''
	if [[ ! $PRIVATE_CIDR$PRIVATE_INTERFACE$DECLARED_IP ]]; then
		fail "it cannot be determined; set network.cidr, interface or ip"
		return
	fi
	addresses=$(local_addresses)
	for address in $addresses; do
		! fits_settings "$address" "$networks" '' || fitting+=("$address")
	done
	if ((${#fitting[@]} > 1)); then
		# This comes before the record, which is only as new as etcd's last start.
		called=$(called_addresses "${fitting[@]}")
	elif ((${#fitting[@]} == 1)) && awaits_earlier_address; then
		fail "the one that it had may yet appear; wait a few seconds"
		return
	fi
	echo "${called:-$addresses}"
}
