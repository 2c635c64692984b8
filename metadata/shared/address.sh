private4=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10
private6=fc00::/7

# parse ADDRESS sets $bits to the address in binary, after one digit for its
# family, so that every spelling compares equal and a network is a prefix.
# It fails on anything else, before any of it is used in arithmetic.
parse() {
	local text=$1 base=10 size=8 n i
	bits=4
	if [[ $1: =~ ^([0-9a-fA-F]{0,4}:){3,9}$ ]]; then
		bits=6 base=16 size=16 text=${1/%::/::0} n=${1//[^:]/} i=0:0:0:0:0:0:
		text=${text/#::/0::}
		text=${text/::/:${i:2*${#n}-4}}
	elif ! [[ $1. =~ ^((0|[1-9][0-9]{0,2})\.){4}$ ]]; then
		return 1
	fi
	for n in ${text//[.:]/ }; do
		(((n = $base#$n) >> size)) && return 1
		for ((i = size; i--; )); do bits+=$((n >> i & 1)); done
	done
	# 4 groups of 8 bits, or 8 of 16.
	((${#bits} == size * size / 2 + 1))
}

# within ADDRESS NETWORKS: the networks are separated by commas, and one without
# a length is a single address.
within() {
	local net own size
	parse "$1" && own=$bits
	for net in ${2//,/ }; do
		size=128
		[[ $net != */* ]] || size=${net#*/}
		parse "${net%/*}" && [[ $own == "${bits::size+1}"* ]] && return
	done
	return 1
}

# locate ADDRESS sets $device, $ip (in the kernel's spelling) and $flags. It
# fails unless the address is on a wanted interface that is up.
locate() {
	read -r _ device _ ip flags < <(ip -o addr show up to "$1" ${PRIVATE_INTERFACE:+dev "$PRIVATE_INTERFACE"} 2>/dev/null)
}
