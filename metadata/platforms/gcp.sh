# Interfaces are numbered from 0, and a machine has at most 16. The first number
# with no address of either family is past the end.
ask() {
	local i path ipv4 optional=404
	for i in {0..15}; do
		path=/computeMetadata/v1/instance/network-interfaces/$i
		get "$path/ip" -H 'Metadata-Flavor: Google' || return
		ipv4=$reply
		if [[ $family == 6 || ! $ipv4 ]]; then
			get "$path/ipv6s" -H 'Metadata-Flavor: Google' || return
		fi
		[[ $ipv4$reply ]] || break
		if ((family == 4)); then offered+=" $ipv4"; else offered+=" $reply"; fi
	done
}
