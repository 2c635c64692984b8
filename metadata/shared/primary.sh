# primary_candidates CANDIDATES leaves out an interface's secondary addresses: those
# after the first that fits the settings. So network.cidr or ip can still ask for one.
# networks belongs to choose_address.
primary_candidates() {
	local address interface served=''
	while read -r address interface; do
		[[ $served != "=$interface" ]] || continue
		printf '%s\n' "$address $interface"
		if fits_settings "$address" "$networks" "${interface%%,*}"; then
			served="=$interface"
		fi
	done <<<"$1"
}
