package member

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// StopKeys is the prefix in etcd that has a [Stop] under each stopped member's name, since its machine may be off.
const StopKeys = AgentKeys + "maintenance/stopped/"

// A Stop says who took a member out with `member stop`, and why.
type Stop struct {
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// The IDs tell a stop that has come back with a restore, and that of a member which was replaced.
	ClusterID ID `json:"clusterID,omitzero"`
	MemberID  ID `json:"memberID,omitzero"`
}

// String follows the member's name.
func (s Stop) String() string {
	return fmt.Sprintf("was stopped by %s at %s: %s", s.By, s.Since.Format(time.RFC3339), s.Reason)
}

type storedStop struct {
	Stopped *Stop `json:"stopped"`
}

// Text is how a stop is stored, in [HoldFile] and under [StopKeys].
func (s Stop) Text() string {
	text, _ := json.Marshal(storedStop{&s}) // its fields all have a JSON form
	return string(text)
}

// ParseStop gives nil for any other text.
func ParseStop(text string) *Stop {
	var stored storedStop
	if json.Unmarshal([]byte(text), &stored) != nil {
		return nil
	}
	return stored.Stopped
}

// Hold is that of the stopped member.
func (s Stop) Hold() Hold { return ParseHold(s.Text()) }

// Stop is nil unless `member stop` placed the hold.
func (h Hold) Stop() *Stop { return ParseStop(strings.TrimPrefix(string(h), otherHold)) }
