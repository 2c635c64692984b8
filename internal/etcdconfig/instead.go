package etcdconfig

// InsteadOf says what to use in place of an option that etcdgen sets itself.
func InsteadOf(option string) (hint string, isOwned bool) {
	if err := new(checker).checkNotOwned(option); err != nil {
		return err.Hint, true
	}
	return "", false
}
