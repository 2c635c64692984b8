package etcddb

import (
	"io"
	"strings"
)

// A packedError is about a file that may hold a whole snapshot, in another format.
type packedError struct{ cause, remedy string }

func (e packedError) Error() string { return e.cause }

// checkUnpacked names the formats in which people and other tools keep snapshots.
func checkUnpacked(file io.ReaderAt) error {
	const tarMagicAt = 257
	start := make([]byte, 512)
	_, _ = file.ReadAt(start, 0) // the hash's check reports a file that is short or cannot be read
	zstd := packedError{"is compressed with zstd", "unpack it with `zstd -d <FILE >snapshot.db`"}
	age := packedError{"is encrypted with age", "decrypt it with `age -d -i KEY FILE >snapshot.db`; " +
		"an object from the store then also needs `zstd -d`, or give the store's URL instead"}
	for magic, packed := range map[string]packedError{
		"\x1f\x8b":         {"is compressed with gzip", "unpack it with gunzip, or with tar if it is an archive"},
		"PK\x03\x04":       {"is a zip archive", "unpack it with unzip, and give the snapshot in it"},
		"\xfd7zXZ\x00":     {"is compressed with xz", "unpack it with unxz, or with tar if it is an archive"},
		"BZh":              {"is compressed with bzip2", "unpack it with bunzip2, or with tar if it is an archive"},
		"\x28\xb5\x2f\xfd": zstd,
		// The store's objects begin with a skippable frame.
		"\x50\x2a\x4d\x18":                   zstd,
		"age-encryption.org/":                age,
		"-----BEGIN AGE ENCRYPTED FILE-----": age,
	} {
		if strings.HasPrefix(string(start), magic) {
			return packed
		}
	}
	// A database begins with its page's number, 0, and an archive with a name.
	if start[0] != 0 && strings.HasPrefix(string(start[tarMagicAt:]), "ustar") {
		return packedError{"is a tar archive", "unpack it with tar, and give the snapshot in it"}
	}
	return nil
}
