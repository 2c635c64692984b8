package member

import "strconv"

// The files of a static network. Those of the private interface carry the address.
const (
	NetworkManagerPrefix  = "/etc/NetworkManager/system-connections/etcd-"
	NetworkManagerProfile = NetworkManagerPrefix + "private.nmconnection"
	// NetworkManagerParent is the bond or interface below a VLAN.
	NetworkManagerParent = NetworkManagerPrefix + "parent.nmconnection"

	NetworkdPrefix = "/etc/systemd/network/10-etcd-"
	NetworkdConfig = NetworkdPrefix + "private.network"
	NetworkdParent = NetworkdPrefix + "parent.network"
	NetworkdBond   = NetworkdPrefix + "bond.netdev"
	NetworkdVLAN   = NetworkdPrefix + "vlan.netdev"
)

// NetworkRollbackUnit exists while a change of those files has not been seen to work.
const NetworkRollbackUnit = UnitDir + "etcd-network-rollback.service"

// MaxBondPorts is how many interfaces a bond may have.
const MaxBondPorts = 8

// NetworkManagerPort is the profile of a bond's port, counted from 1.
func NetworkManagerPort(n int) string {
	return NetworkManagerPrefix + "port-" + strconv.Itoa(n) + ".nmconnection"
}

// NetworkdPort is the file of a bond's port, counted from 1.
func NetworkdPort(n int) string { return NetworkdPrefix + "port-" + strconv.Itoa(n) + ".network" }

// NetworkManagerFiles are all that a static network may have on Fedora CoreOS.
func NetworkManagerFiles() []string {
	return withPorts(NetworkManagerPort, NetworkManagerProfile, NetworkManagerParent)
}

// NetworkdFiles are all that it may have on Flatcar.
func NetworkdFiles() []string {
	return withPorts(NetworkdPort, NetworkdConfig, NetworkdParent, NetworkdBond, NetworkdVLAN)
}

func withPorts(port func(int) string, paths ...string) []string {
	for n := 1; n <= MaxBondPorts; n++ {
		paths = append(paths, port(n))
	}
	return paths
}

// KeepHostsDropIn keeps Flatcar on GCP from replacing [Hosts] at each boot.
const KeepHostsDropIn = UnitDir + "setup-oem.service.d/10-etcd-hosts.conf"

// DiscoveryHostname is the name of every machine that is being discovered. Its DHCP
// requests carry that, so a boot server that has been restarted still knows it.
const DiscoveryHostname = "etcdgen-discovery"
