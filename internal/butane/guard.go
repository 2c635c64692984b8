package butane

// A Guard names the secret of etcdgen's that a file is or that a directory holds, or returns "".
type Guard interface {
	File(path string) string
	Directory(path string) string
}

type guards []Guard

// check is an error if ask, one of Guard's methods, finds a secret at path. name is that path as the user wrote it.
func (all guards) check(ask func(Guard, string) string, path, name string) error {
	for _, guard := range all {
		if what := ask(guard, path); what != "" {
			return advice{"`" + name + "` would put " + what + " on the members and into their user-data", LeakHint}
		}
	}
	return nil
}

// LeakHint is the remedy for a secret of etcdgen's in the user's Butane.
const LeakHint = "keep the members' files in a directory of their own, and give your services credentials of their own; " +
	"if a member has had this secret, replace the secret"
