package render

import (
	"bytes"
	"encoding/json"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A matchboxGroup gives a profile to the requests that match all of its
// selector. Of several such groups, the one with the longest selector wins.
type matchboxGroup struct {
	ID       string           `json:"id"`
	Profile  string           `json:"profile"`
	Selector matchboxSelector `json:"selector"`
}

type matchboxSelector struct {
	MAC   string `json:"mac"`
	Stage string `json:"stage,omitempty"`
}

type matchboxProfile struct {
	ID         string `json:"id"`
	IgnitionID string `json:"ignition_id"`
	Boot       Boot   `json:"boot"`
}

// pxeFiles is matchbox's data directory, and what dnsmasq needs as a proxy.
func (r *Renderer) pxeFiles(members []Configs) ([]File, error) {
	if r.cluster.PXE == nil {
		return nil, nil
	}
	boots, err := each(members, r.netBoot)
	files := []File{publicFile(dnsmasqProxyPath, r.proxyConfig())}
	for _, b := range boots {
		// Readable by matchbox's own user, unless it may hold a key.
		secret := r.cluster.Certs.Delivery == spec.Embedded || len(b.Member.Snippets) > 0
		add := func(id, stage string, ignition butane.Parts) {
			files = append(files,
				matchboxJSON("groups", id, matchboxGroup{id, id, matchboxSelector{b.Member.MAC, stage}}),
				matchboxJSON("profiles", id, matchboxProfile{id, id + ".ign", b.Boot}),
				File{Path: "matchbox/ignition/" + id + ".ign", Content: ignition, Secret: secret})
		}
		// No name holds a dot, so clusters that share a matchbox cannot collide.
		id := r.cluster.Name + "." + b.Member.Name
		add(id, "", b.Ignition)
		if b.Installer != nil {
			add(id+"."+InstallStage, InstallStage, b.Installer)
		}
	}
	return files, err
}

func matchboxJSON(directory, id string, value any) File {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings cannot fail
	return publicFile("matchbox/"+directory+"/"+id+".json", text.Bytes())
}
