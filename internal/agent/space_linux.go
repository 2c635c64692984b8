package agent

import "golang.org/x/sys/unix"

// fileSystem is not known for one without a size.
func fileSystem(path string) (size, free int64, known bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return int64(stat.Blocks) * stat.Bsize, int64(stat.Bavail) * stat.Bsize, err == nil && stat.Blocks > 0
}
