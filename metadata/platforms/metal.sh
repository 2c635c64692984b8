# There is no service to ask: the settings choose among the local addresses.
# Container networks have private addresses too, and count only when named.
ask() {
	local name address flags
	[[ $PRIVATE_CIDR$PRIVATE_INTERFACE$DECLARED_IP ]] ||
		fail "nothing tells which it is; set network.cidr, interface or ip" || return
	while read -r _ name _ address flags; do
		case $name in
		"$PRIVATE_INTERFACE") ;;
		docker[0-9]* | podman[0-9]* | cni* | kube-ipvs*) continue ;;
		esac
		[[ $flags == *temporary* ]] || offered+=" ${address%/*}"
	done < <(ip -o addr show scope global)
}
