package rbac

import "slices"

// Withhold cuts the named users down to what they may do already, and leaves out any that is left with nothing.
// It also gives the names of those that it has cut.
func (s State) Withhold(users []User, names []string) (kept []User, cut []string) {
	for _, user := range users {
		have := s.Roles[RoleOf(user.Name)]
		if !slices.Contains(names, user.Name) || slices.Contains(s.Users[user.Name], Root) ||
			!user.IsRoot() && len(allowedBy(have, user.Permissions)) == len(user.Permissions) {
			kept = append(kept, user)
			continue
		}
		cut = append(cut, user.Name)
		if !user.IsRoot() {
			have = common(have, user.Permissions)
		}
		if user.Permissions = have; len(have) > 0 {
			kept = append(kept, user)
		}
	}
	return kept, cut
}

// allowedBy gives the permissions that lie within one of limits.
func allowedBy(limits, permissions []Permission) []Permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(p Permission) bool {
		return !slices.ContainsFunc(limits, func(limit Permission) bool { return limit.includes(p) && (limit.Write || !p.Write) })
	})
}

// common is what both allow. Ranges are prefixes, so of two that overlap, one includes the other.
func common(a, b []Permission) (both []Permission) {
	for _, p := range a {
		for _, q := range b {
			inner := p
			if p.includes(q) {
				inner = q
			} else if !q.includes(p) {
				continue
			}
			inner.Write = p.Write && q.Write
			// A role has one permission for each range.
			if i := slices.IndexFunc(both, inner.hasRangeOf); i >= 0 {
				both[i].Write = both[i].Write || inner.Write
			} else {
				both = append(both, inner)
			}
		}
	}
	return both
}
