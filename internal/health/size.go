package health

import (
	"github.com/dustin/go-humanize"
)

// Size writes bytes in the largest unit that fits.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
