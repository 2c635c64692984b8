# Linux accepts a packet for the private address on any interface. firewall
# closes etcd's ports on every one but $device that can lead outside.
#
# A default route may appear at any time, and nft cannot ask for one. So the
# rules name what stays open: private sources on the kinds of link that
# containers and VPNs use, unless such a link is known to be an uplink.
firewall() {
	local table='table inet etcdgen' uplinks word last
	if [[ ! $FIREWALL ]]; then
		nft "delete $table" 2>/dev/null || :
		return
	fi
	for word in $(ip -4 route show default; ip -6 route show default); do
		[[ $last != dev ]] || uplinks+="iifname \"$word\" drop;"
		last=$word
	done
	# One command is one transaction: the ports are never open in between.
	nft "add $table; delete $table; $table {
		chain other {
			iifname { lo, \"$device\" } accept; $uplinks
			ip saddr != { $private4 } drop
			ip6 saddr != { $private6 } drop
			meta iifkind { \"bridge\", veth, netkit, tun, wireguard } accept; drop
		}
		chain input {
			type filter hook input priority 0
			tcp dport { $CLIENT_PORT, $PEER_PORT, $METRICS_PORT } jump other
		}
	}" || fail "cannot load the firewall; check nft or network.firewall"
}
