package credentials

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// The formats of the record on a member.
const (
	oldestFormat = 5
	format       = 6
)

type stored struct {
	Version     int    `json:"version"`
	Credentials Record `json:"credentials"`
}

// Text is the record as a member stores it.
func (r Record) Text() []byte {
	text, _ := json.Marshal(stored{format, r}) // it has only strings
	return append(text, '\n')
}

// ErrDamaged is for a record that etcdgen did not write as it is.
var ErrDamaged = errors.New("is damaged")

// Parse reads [Record.Text]. An empty text is the empty record.
func Parse(text []byte) (Record, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var file stored
	switch err := json.Unmarshal(text, &file); {
	case file.Version > format:
		return nil, fmt.Errorf("has format %d, which is newer than this etcdgen reads; upgrade etcdgen", file.Version)
	case err != nil, file.Version < oldestFormat, !file.Credentials.IsValid():
		return nil, ErrDamaged
	}
	return Merge(file.Credentials), nil
}

// IsValid reports whether a record that was read has nothing but whole entries.
func (r Record) IsValid() bool {
	return !slices.ContainsFunc(r, func(e Entry) bool {
		return (e.Client == "") == (e.Member == "") || e.Keys == "" || e.State.rank() < 0 ||
			slices.ContainsFunc(Record{e}.Serials(), func(s Serial) bool { return s.Number() == nil })
	})
}
