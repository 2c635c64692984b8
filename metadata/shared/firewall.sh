# Linux accepts a packet for the private address on any interface. firewall
# closes etcd's ports on those that lead outside: every interface but $device
# that has a default route, now or later. Container bridges and VPNs stay open
# to private sources.
#
# nft cannot ask whether an interface has a default route, only where a packet
# would be routed. So for a route that comes later, a SYN is given a reserved
# destination that only a default route covers, looked up, and put back.
firewall() {
	local table='table inet etcdgen' proto=ip probe=192.0.0.8 outside word last
	if [[ ! $FIREWALL ]]; then
		nft "delete $table" 2>/dev/null
		return 0
	fi
	[[ $ip != *:* ]] || proto=ip6 probe=100::1
	for word in $(ip -4 route show default; ip -6 route show default); do
		[[ $last != dev ]] || outside+="iifname \"$word\" drop;"
		last=$word
	done
	# One command is one transaction: the ports are never open in between.
	nft "add $table; delete $table; $table {
		chain other {
			iifname { lo, \"$device\" } accept; $outside
			ip saddr != { $private4 } drop
			ip6 saddr != { $private6 } drop
			tcp flags syn $proto daddr $ip $proto daddr set $probe fib daddr . iif oif exists drop
			$proto daddr $probe $proto daddr set $ip
		}
		chain input {
			type filter hook input priority 0
			tcp dport { $CLIENT_PORT, $PEER_PORT, $METRICS_PORT } jump other
		}
	}" && return
	echo "cannot load the firewall; fix nft or turn network.firewall off" >&2
	return 1
}
