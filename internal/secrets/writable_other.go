//go:build !unix

package secrets

// isWritable cannot tell without writing here, so a failure shows at the write.
func isWritable(string) bool { return true }
