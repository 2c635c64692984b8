# The reply names the interfaces on Private Networks but not their addresses.
# Its private_ip is an old NAT address, outside those networks.
ask() {
	get '/conf?format=json' &&
		pick '.private_nics[]? | "\(.mac_address),dhcp"' &&
		offer_nics
}
