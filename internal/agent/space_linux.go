package agent

import "golang.org/x/sys/unix"

// freeSpace is not known on a file system without a size.
func freeSpace(path string) (bytes int64, known bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return int64(stat.Bavail) * stat.Bsize, err == nil && stat.Blocks > 0
}
