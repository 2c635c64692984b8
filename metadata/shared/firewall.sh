# uplink_rules prints a rule that drops packets from each interface that has a
# default route. Its name is the word after "dev".
uplink_rules() {
	local word previous=''
	for word in $(ip -4 route show default) $(ip -6 route show default); do
		[[ $previous != dev ]] || echo "iifname \"$word\" drop"
		previous=$word
	done
}

# Linux accepts a packet for the private address on any interface.
# update_firewall DEVICE closes etcd's ports on every other one that can lead
# outside, or removes the rules if network.firewall is off.
#
# A default route may appear at any time, and nft cannot ask for one. So the
# rules name what stays open: private sources on the kinds of link that
# containers and VPNs use, unless such a link is known to be an uplink.
update_firewall() {
	local device=$1 table='table inet etcdgen'
	if [[ ! $FIREWALL ]]; then
		# Neither the table nor nft itself has to exist.
		nft "delete $table" 2>/dev/null
		return 0
	fi
	# One command is one transaction: the ports are never open in between. The
	# table is added first because deleting one that is missing is an error.
	nft "add $table; delete $table; $table {
		chain other {
			iifname { lo, \"$device\" } accept
			$(uplink_rules)
			ip saddr != { $private_ipv4 } drop
			ip6 saddr != { $private_ipv6 } drop
			meta iifkind { \"bridge\", veth, netkit, tun, wireguard } accept
			drop
		}
		chain input {
			type filter hook input priority 0
			tcp dport { $CLIENT_PORT, $PEER_PORT, ${AGENT_PORT:+$AGENT_PORT,}$METRICS_PORT } jump other
		}
	}"
}
