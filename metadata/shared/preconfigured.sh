# On this platform, DHCP or the machine's own configuration sets the address.
configure_interface() {
	:
}
