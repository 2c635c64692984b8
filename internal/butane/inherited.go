package butane

import "github.com/coreos/ignition/v2/config/v3_4/types"

// Ignition merges contents field by field. So one that replaces another's source keeps
// that one's compression and hash, unless it gives its own.

// A version is what one config says of a file's contents, or of a volume's key.
type version struct {
	Origin
	types.Resource
}

func (a *Additions) addVersion(name string, r types.Resource, origin Origin) {
	if r.Source != nil || r.Compression != nil {
		a.versions[name] = append(a.versions[name], version{origin, r})
	}
}

func keyOf(volume types.Luks) string { return "the key of " + volume.Name }

// An Inheritance is a field that content has from another entry, and that may not suit it.
type Inheritance struct {
	Origin
	// Name is a path, or a few words.
	Name, Field string
	// Fails is false if that depends on what a URL gives.
	Fails bool
}

// Inheritances leaves out those that are seen to suit.
func (a *Additions) Inheritances() (all []Inheritance) {
	for _, file := range a.Config.Storage.Files {
		all = append(all, a.inherited(file.Path, file.Contents)...)
	}
	for _, volume := range a.Config.Storage.Luks {
		all = append(all, a.inherited(keyOf(volume), volume.KeyFile)...)
	}
	return all
}

func (a *Additions) inherited(name string, merged types.Resource) (all []Inheritance) {
	versions := a.versions[name]
	if merged.Source == nil || len(versions) < 2 {
		return nil
	}
	var compressor, hasher version
	for _, v := range versions {
		if v.Compression != nil {
			compressor = v
		}
		if v.Verification.Hash != nil {
			hasher = v
		}
	}
	// A field that is given with no source is meant for the other entry's, and can be checked only if that is here.
	isForeign := func(v version) bool {
		return valueOf(v.Source) != *merged.Source && (v.Source != nil || !isRemote(merged))
	}
	add := func(field string, fails bool) {
		all = append(all, Inheritance{versions[len(versions)-1].Origin, name, field, fails})
	}
	if valueOf(merged.Compression) != "" && isForeign(compressor) {
		if isRemote(merged) {
			// Butane compresses a long text by itself, which says nothing of the URL.
			add("compression", !isRemote(compressor.Resource))
		} else if !a.suits(merged, nil) {
			add("compression", true)
			return all
		}
	}
	if hash := merged.Verification.Hash; hash != nil && isForeign(hasher) && (isRemote(merged) || !a.suits(merged, hash)) {
		add("verification.hash", !isRemote(merged))
	}
	return all
}

// suits reports whether content that is not remote can be unpacked, and has the hash if there is one.
func (a *Additions) suits(r types.Resource, hash *string) bool {
	if url, isLocal := a.locals[*r.Source]; isLocal {
		r.Source = new(string(url))
	}
	_, err := new(unpacker).add(dataIn(r.Source), r.Compression, hash, false, 0)
	return err == nil
}
