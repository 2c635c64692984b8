# Platforms that leave an interface for the guest to set up replace these two.
on_interface() { locate "$1"; }
configure() { :; }

# choose makes one try. The platform's ask puts the machine's addresses into
# $offered; exactly one must fit the settings. One that is not up yet counts
# too, or the order in which interfaces come up would decide.
choose() {
	local address seen found=() networks=${PRIVATE_CIDR:-$private4,$private6}
	offered=
	ask || return
	for address in $offered; do
		parse "$address" || fail "the reply is not an address; check platform" || return
		[[ $seen != *" $address,"* ]] || continue
		seen+=" $address,"
		within "$address" "$networks" && within "$address" "${DECLARED_IP:-$address}" &&
			{ [[ ! $PRIVATE_INTERFACE ]] || on_interface "$address"; } && found+=("$address")
	done
	case ${#found[@]} in
	0) fail "found${seen:- none,} need ${DECLARED_IP:-one} in $networks${PRIVATE_INTERFACE:+ on $PRIVATE_INTERFACE}; attach the private network or check network.cidr, interface or ip" ;;
	1)
		address=${found[0]}
		configure "$address" || return
		# An IPv6 address cannot be bound while it is tentative.
		locate "$address" && [[ $flags != *tentative* ]] ||
			fail "$address is not up, or is tentative; check the interface"
		;;
	*) fail "found several, ${found[*]}; set network.cidr, interface or ip" ;;
	esac
}
