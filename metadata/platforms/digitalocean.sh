# The anchor address is in 10.0.0.0/8 too, but on the public interface.
# Whether the private interface gets DHCP depends on the image.
ask() {
	get /metadata/v1.json &&
		pick '.interfaces.private[]? | [.mac, .ipv4.ip_address, .ipv4.netmask] | join(",")' &&
		offer_nics
}
