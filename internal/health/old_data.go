package health

// MayDeleteOldData is the rule for data that was set aside, which may be the last sound copy. An agent
// and a command each have their own sources. They are asked in turn, since each costs more than the last.
func MayDeleteOldData(isPaused, isHealthy, isKnownToDiffer func() bool) bool {
	return !isPaused() && isHealthy() && !isKnownToDiffer()
}
