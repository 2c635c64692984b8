package credentials

import (
	"crypto/x509"
	"fmt"
	"math/big"
	"slices"
)

// SerialOf is a serial number as records have it.
func SerialOf(number *big.Int) Serial { return Serial(fmt.Sprintf("%X", number.Bytes())) }

// Number is nil for a text that is no serial number.
func (s Serial) Number() *big.Int {
	number, ok := new(big.Int).SetString(string(s), 16)
	if !ok || number.Sign() <= 0 || SerialOf(number) != s {
		return nil
	}
	return number
}

// Serials are sorted, and have none twice.
type Serials []Serial

// Union joins lists of serial numbers.
func Union(lists ...Serials) Serials {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Has reports whether the serial number is among them.
func (s Serials) Has(serial Serial) bool {
	_, found := slices.BinarySearch(s, serial)
	return found
}

// HasAll reports whether all the others are among them.
func (s Serials) HasAll(others Serials) bool {
	return !slices.ContainsFunc(others, func(serial Serial) bool { return !s.Has(serial) })
}

// ParseList reads a certificate revocation list in DER.
func ParseList(der []byte) (Serials, error) {
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return nil, err
	}
	var serials Serials
	for _, entry := range list.RevokedCertificateEntries {
		serials = append(serials, SerialOf(entry.SerialNumber))
	}
	return Union(serials), nil
}
