is_container_network() {
	[[ $1 =~ ^(docker[0-9]|podman[0-9]|cni|kube-ipvs) ]]
}

# At boot another address may be up before the member's own, or before the data disk
# that has its record. They get half of an attempt. networks belongs to choose_address.
awaits_earlier_address() {
	if [[ $DECLARED_IP ]] || ((SECONDS >= ATTEMPT_SECONDS / 2)); then
		return 1
	elif [[ -e /etc/systemd/system/var-lib-etcd.mount ]] && ! mountpoint -q /var/lib/etcd; then
		return 0
	fi
	in_networks "${earlier-}" "$networks" && ! is_up "$earlier"
}

# There is no service to ask: the settings choose among the local addresses.
list_candidates() {
	local device address flags
	if [[ ! $PRIVATE_CIDR$PRIVATE_INTERFACE$DECLARED_IP ]]; then
		fail "it cannot be determined; set network.cidr, interface or ip"
		return
	fi
	if awaits_earlier_address; then
		fail "the one that it had may yet appear; wait a few seconds"
		return
	fi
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
