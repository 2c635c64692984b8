# Interfaces are numbered from 0, and a machine has at most 16.
ask() {
	local i path optional
	for i in {0..15}; do
		path=/computeMetadata/v1/instance/network-interfaces/$i
		get "$path/ip" -H 'Metadata-Flavor: Google' || return
		[[ $status == *200 ]] || break
		optional=404
		((family == 4)) || get "$path/ipv6s" -H 'Metadata-Flavor: Google' || return
		offered+=" $reply"
	done
}
