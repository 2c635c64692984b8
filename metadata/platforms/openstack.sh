# The EC2-style path tells one IPv4 address, which may be the public one. The
# list of ports has no addresses for DHCP networks, so those are read from the
# interfaces.
ask() {
	get /latest/meta-data/local-ipv4 || return
	((family == 6)) || offered=$reply
	optional=404 get /openstack/2018-08-27/network_data.json &&
		pick '.links[] | "\(.ethernet_mac_address // empty),dhcp"' &&
		offer_nics
}
