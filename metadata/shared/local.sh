# show_address ADDRESS prints "INDEX: DEVICE FAMILY ADDRESS/LENGTH FLAGS" if the
# address is on an interface that is up, and that the settings allow.
show_address() {
	ip -o addr show up to "$1" ${PRIVATE_INTERFACE:+dev "$PRIVATE_INTERFACE"} 2>/dev/null
}

is_up() {
	[[ $(show_address "$1") ]]
}
