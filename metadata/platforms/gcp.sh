# Interfaces are numbered from 0, and a machine has at most 16.
list_candidates() {
	local header='Metadata-Flavor: Google' number path ipv4 ipv6
	for number in {0..15}; do
		path=/computeMetadata/v1/instance/network-interfaces/$number
		ipv4=$(get_optional "$path/ip" -H "$header") || return
		ipv6=''
		if [[ $family == 6 || ! $ipv4 ]]; then
			ipv6=$(get_optional "$path/ipv6s" -H "$header") || return
		fi

		# The first number with no address of either family is past the end.
		if [[ ! $ipv4 && ! $ipv6 ]]; then
			break
		elif [[ $family == 4 ]]; then
			word_candidates "$ipv4"
		else
			word_candidates "$ipv6"
		fi
	done
}
