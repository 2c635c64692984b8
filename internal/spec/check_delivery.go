package spec

import "slices"

// checkDelivery says who can read embedded keys, and makes sure that pushed ones can arrive.
func (r *reader) checkDelivery() {
	const field, usePush = "certs.delivery", "delete the line, and `etcdgen apply` delivers the keys over SSH"
	c := &r.Certs
	c.DeliveryNamed = r.Has(field)
	waitsForAddresses := r.FindsAddresses() && !r.LiveBoot() && r.Network.Static == nil
	switch {
	case c.Delivery != Embedded:
	case waitsForAddresses:
		c.Delivery = Push
		r.Warn(field, "embedded has no effect while a member has no ip, since the certificates name the addresses",
			"delete the line; `etcdgen apply` delivers the keys along with the addresses")
	case r.PXE != nil:
		r.Warn(field, "with pxe, embedded lets anyone on the boot network read the members' keys", usePush)
	case r.Platform == Metal:
		r.Warn(field, "embedded lets anyone who has a member's config read its keys, which give full access: "+
			"on the install medium, on the server that it is fetched from, and in Terraform's state", usePush)
	default:
		r.Warn(field, "embedded puts the members' keys, which give full access, into the user-data, where every "+
			"process on the machine and your provider's API can read them, and into Terraform's state", usePush)
	}

	// A cloud gives core the keys of the account.
	hasLogin := r.Platform != Metal || len(r.SSHKeys) > 0 || len(r.Butane) > 0 ||
		slices.ContainsFunc(r.Members, func(m Member) bool { return len(m.Butane) > 0 })
	switch {
	case c.Delivery != Push || hasLogin || !r.IsValid("sshKeys", "platform", "butane", field):
	case waitsForAddresses:
		r.Fail("sshKeys", "is required while a member has no ip, since `etcdgen apply` reads the addresses over SSH",
			"add your public key, or give each member its ip and set `certs.delivery: embedded`")
	default:
		r.Fail("sshKeys", "is required, since `etcdgen apply` delivers the members' keys over SSH",
			"add your public key, or set `certs.delivery: embedded` to put the members' keys into their configs")
	}
}
