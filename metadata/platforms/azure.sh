# The list of interfaces is in no particular order.
ask() {
	get '/metadata/instance/network/interface?api-version=2021-12-13&format=json' -H 'Metadata: true' &&
		pick '.[]["ipv\($family)"].ipAddress[]?.privateIpAddress // empty' &&
		offered=$reply
}
