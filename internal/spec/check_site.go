package spec

import (
	"strings"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// checkSpecialDomains looks for names that systemd-resolved, the resolver of both
// systems, does not send to a DNS server.
func (r *reader) checkSpecialDomains() {
	if r.Network.Advertise != AdvertiseDNS {
		return
	}
	const hint = "use a domain such as etcd.example.internal, or set network.advertise to ip"
	for i, m := range r.Members {
		field := memberField(i, "hostname")
		if !r.Has(field) {
			field = "domain"
		}
		switch top := m.Hostname[strings.LastIndex(m.Hostname, ".")+1:]; {
		case top == "localhost" && len(r.Members) > 1:
			r.Fail(field, "names under .localhost always mean loopback, so the members could not reach each other", hint)
		case r.Network.HostsFile:
		case top == "local":
			r.Warn(field, "systemd-resolved keeps .local for multicast DNS, so the members cannot resolve each other "+
				"unless their network has this domain as a search domain",
				"set network.hostsFile, or use a domain such as etcd.example.internal")
		case top == "localhost" || top == "invalid":
			r.Warn(field, "systemd-resolved asks no DNS server for names under ."+top, hint)
		}
	}
}

// missingImages says, for each system, where its project publishes no image that reads the user-data.
var missingImages = map[OS]map[string]scalar.Error{
	Flatcar: {
		"vultr": {Msg: "Flatcar documents custom configs on Vultr only through iPXE, so Vultr's image may ignore the user-data",
			Hint: "use os: fcos, or boot Flatcar by iPXE and install it with the member's config"},
		"oracle": {Msg: "Flatcar's stable and LTS channels have no image for Oracle",
			Hint: "use os: fcos, or an image from Flatcar's beta channel"},
		"upcloud": {Msg: "Flatcar neither publishes an image for UpCloud nor documents it", Hint: ownImageHint},
	},
	FCOS: {
		"akamai":   {Msg: "Fedora CoreOS publishes no image for Akamai", Hint: "use os: flatcar, or " + ownImageHint},
		"scaleway": {Msg: "Fedora CoreOS publishes no image for Scaleway", Hint: "use os: flatcar, or " + ownImageHint},
		"upcloud":  {Msg: "Fedora CoreOS publishes no image for UpCloud", Hint: ownImageHint},
	},
}

const ownImageHint = "upload an image of your own whose Ignition reads this platform's user-data"

func (r *reader) warnOfMissingImage() {
	if missing, ok := missingImages[r.OS][r.Platform]; ok {
		r.Warn("platform", missing.Msg, missing.Hint)
	}
}
