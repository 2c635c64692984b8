# fits_settings ADDRESS NETWORKS DEVICE succeeds if the address agrees with
# network.cidr, ip and interface. DEVICE is where the platform says that the
# address belongs, and is empty if it does not say.
fits_settings() {
	local address=$1 networks=$2 device=$3
	in_networks "$address" "$networks" || return
	if [[ $DECLARED_IP ]]; then
		in_networks "$address" "$DECLARED_IP" || return
	fi
	if [[ $PRIVATE_INTERFACE && $PRIVATE_INTERFACE != "$device" ]]; then
		is_up "$address"
	fi
}

# choose_address prints the one candidate that fits the settings. One that is not
# up yet counts too, or the order in which interfaces come up would decide. Of
# several, a member keeps the one that it had.
#
# The candidates come from the platform's list_candidates, one to a line:
#
#	ADDRESS [DEVICE,MAC,MASK,MTU]
choose_address() {
	local networks=${PRIVATE_CIDR:-$private_ipv4,$private_ipv6}
	local candidates address interface addresses=() found='' fitting=()
	local -A interface_of=()
	read -r earlier 2>/dev/null </var/lib/etcd/etcdgen/address
	candidates=$(list_candidates) || return

	while read -r address interface; do
		[[ $address ]] || continue
		# Only what has proved to be an address may reach the log.
		if ! is_address "$address"; then
			fail "the reply is not an address; check platform"
			return
		fi
		# An address that is listed twice counts once.
		if [[ ! ${interface_of[$address]+found} ]]; then
			addresses+=("$address")
			found+=" $address,"
		fi
		interface_of[$address]=$interface
	done <<<"$candidates"

	for address in "${addresses[@]}"; do
		fits_settings "$address" "$networks" "${interface_of[$address]%%,*}" || continue
		if in_networks "${earlier-}" "$address"; then
			fitting=("$address")
			break
		fi
		fitting+=("$address")
	done

	local wanted="${DECLARED_IP:-one} in $networks${PRIVATE_INTERFACE:+ on $PRIVATE_INTERFACE}"
	case ${#fitting[@]} in
	0) fail "found${found:- none,} need $wanted; attach the private network or check network.cidr, interface or ip" ;;
	1) echo "${fitting[0]} ${interface_of[${fitting[0]}]}" ;;
	*) fail "found several, ${fitting[*]}; set network.cidr, interface or ip" ;;
	esac
}
