is_container_network() {
	[[ $1 =~ ^(docker[0-9]|podman[0-9]|cni|kube-ipvs) ]]
}

# There is no service to ask: the settings choose among the local addresses.
list_candidates() {
	local device address flags
	if [[ ! $PRIVATE_CIDR$PRIVATE_INTERFACE$DECLARED_IP ]]; then
		fail "it cannot be determined; set network.cidr, interface or ip"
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
