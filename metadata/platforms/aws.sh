# IMDSv2. The lists of each interface are missing where it has no address of
# that family.
ask() {
	local mac list=local-ipv4 path=/latest/meta-data/network/interfaces/macs/
	get /latest/api/token -XPUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' || return
	local token="X-aws-ec2-metadata-token: $reply" optional=404
	((family == 4)) || list=ipv6
	get /latest/meta-data/$list -H "$token" && offered=$reply && get $path -H "$token" || return
	for mac in $reply; do
		[[ $mac =~ ^[0-9a-f:]{17}/$ ]] || fail "the reply is not an address; check platform" || return
		get "$path$mac${list}s" -H "$token" && offered+=" $reply" || return
	done
}
