package rbac

import (
	"maps"

	"github.com/etcdgen/etcdgen/internal/spec"
)

type anyPassword struct{}

func (anyPassword) Password(string) string { return "any" }

// Compare is [NewPlan] for one who does not know the passwords, and takes each that is set for the right one.
// The plan tells whether anything differs, and must not be carried out.
func Compare(c *spec.Cluster, have State) (*Plan, error) {
	users := Users(c, anyPassword{})
	have.Roles = maps.Clone(have.Roles)
	for _, user := range users {
		if digests := have.named(passwordRole + user.Name + ":"); len(digests) == 1 && user.Password != "" {
			delete(have.Roles, passwordRole+user.Name+":"+digests[0])
			have.Roles[user.PasswordRole()] = nil
		}
	}
	return NewPlan(c, users, have)
}
