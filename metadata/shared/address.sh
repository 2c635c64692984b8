private_ipv4=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10
private_ipv6=fc00::/7

# An IPv4 address is four numbers from 0 to 255, without leading zeros.
is_ipv4() {
	[[ $1. =~ ^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){4}$ ]]
}

# An IPv6 address is eight groups, or fewer around one "::".
is_ipv6() {
	local group='[0-9a-fA-F]{1,4}' groups
	if [[ $1 =~ ^($group(:$group)*)?::($group(:$group)*)?$ ]]; then
		read -ra groups <<<"${1//:/ }"
		((${#groups[@]} < 8))
	else
		[[ $1: =~ ^($group:){8}$ ]]
	fi
}

is_address() {
	is_ipv4 "$1" || is_ipv6 "$1"
}

# to_binary ADDRESS [LENGTH] prints the family (4 or 6) and then the address's
# bits, or the first LENGTH of them. In this form all spellings of an address are
# equal, and a network is a prefix of its addresses.
#
# Bash runs commands that it finds in arithmetic, so the text is checked first.
to_binary() {
	local address=$1 length=${2:-128} bits base width groups group number i
	if is_ipv4 "$address"; then
		bits=4 base=10 width=8
	elif is_ipv6 "$address"; then
		bits=6 base=16 width=16
		# "::" stands for as many groups of zeros as are missing.
		read -ra groups <<<"${address//:/ }"
		for ((i = ${#groups[@]}; i < 8; i++)); do
			address=${address/::/::0:}
		done
	else
		return 1
	fi
	for group in ${address//[.:]/ }; do
		# Append each bit of the group, highest first. 16#ff is bash for 255.
		number=$base#$group
		for ((i = width - 1; i >= 0; i--)); do
			bits+=$((number >> i & 1))
		done
	done
	echo "${bits:0:1+length}"
}

# to_prefixes NETWORK,... prints each network in binary. One without a length is
# a single address.
to_prefixes() {
	local network address length
	for network in ${1//,/ }; do
		IFS=/ read -r address length <<<"$network"
		to_binary "$address" "$length"
	done
}

# in_networks ADDRESS NETWORK,... succeeds if one of the networks holds the address.
in_networks() {
	local bits prefix
	bits=$(to_binary "$1") || return
	for prefix in $(to_prefixes "$2"); do
		[[ $bits != "$prefix"* ]] || return 0
	done
	return 1
}
