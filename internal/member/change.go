package member

// An Action is what a [Change] does at its path.
type Action string

// The actions.
const (
	// Put writes a file or a link by a rename, or makes a directory.
	Put Action = "put"
	// Copy is [Put] with what is at another path.
	Copy Action = "copy"
	// Edit sets attributes and replaces text in place, so that a program which has the file open keeps it.
	Edit Action = "edit"
	// Remove leaves a directory that holds anything.
	Remove Action = "remove"
	// Revert undoes what an unfinished run has done there.
	Revert Action = "revert"
)

// A Change is one thing to do to a member's files. All of them can be rolled back until they are committed.
type Change struct {
	Action Action
	// Entry has the path. For [Put] it is what to write, and for [Edit] the attributes and any new text.
	Entry
	// SHA256 is that of what the entry reads.
	SHA256 string
	// From is the source of a [Copy].
	From string
	// Offset and Length say which bytes the text of an [Edit] replaces.
	Offset, Length int
	// First is true if it makes way for later changes, and so cannot wait until those have all arrived.
	First bool
}

// An Enablement says whether a unit is to start at boot. The values are the scripts' words.
type Enablement string

// The choices.
const (
	AsItIs   Enablement = ""
	Enabled  Enablement = "yes"
	Disabled Enablement = "no"
	// Preset is what the system does with a unit of which the Butane says nothing.
	Preset Enablement = "preset"
	// EnabledAgain is [Enabled] only if the unit's [Install] section has changed.
	EnabledAgain Enablement = "again"
	// StillDisabled is [AsItIs], but no preset of the system's enables the unit when its [Install] section changes.
	StillDisabled Enablement = "still-no"
)

// MayDisable reports whether the unit may no longer start at boot.
func (e Enablement) MayDisable() bool { return e == Disabled || e == Preset }

// A UnitChange is what becomes of one of the user's units.
type UnitChange struct {
	Name       string
	Enablement Enablement
	// Untouched is true if it must be neither started nor stopped.
	Untouched bool
	// HasQuadlet is true if podman should make the unit of a quadlet.
	HasQuadlet bool
}
