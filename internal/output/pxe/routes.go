package pxe

import (
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/render"
)

// bootScript asks again with a MAC. netX is the interface that booted; a plain
// ${mac} is the first one's.
const bootScript = "#!ipxe\nchain ipxe?mac=${netX/mac:hexhyp}\n"

func (s *Server) route(r *reply, request *http.Request) {
	path := request.URL.Path
	asset, isAsset := strings.CutPrefix(path, "/assets/")
	switch {
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		r.Header().Set("Allow", "GET, HEAD")
		r.refuse(http.StatusMethodNotAllowed, "only GET and HEAD are served")
	case isAsset:
		s.serveAsset(r, request, asset)
	case path == "/boot.ipxe", path == "/boot.ipxe.0":
		r.note = "first script"
		r.send("text/plain", butane.Parts{[]byte(bootScript)})
	case path == "/ipxe":
		if boot, ok := s.member(r, request); ok {
			r.send("text/plain", butane.Parts{[]byte(boot.Boot.Script())})
		}
	case path == "/ignition":
		if boot, ok := s.member(r, request); ok {
			config := boot.Ignition
			if boot.Installer != nil && request.URL.Query().Get(render.StageParameter) == render.InstallStage {
				config = boot.Installer
			}
			r.send("application/json", config)
		}
	default:
		r.refuse(http.StatusNotFound, "no such route")
	}
}

// member finds who is asking, or refuses the request.
func (s *Server) member(r *reply, request *http.Request) (render.NetBoot, bool) {
	mac, err := net.ParseMAC(request.URL.Query().Get("mac"))
	if err != nil || len(mac) != 6 {
		r.refuse(http.StatusBadRequest, "missing or malformed MAC")
		return render.NetBoot{}, false
	}
	boot, ok := s.current().byMAC[mac.String()]
	if !ok {
		r.refuse(http.StatusNotFound, "unknown MAC %s", mac)
		return boot, false
	}
	r.note = "member " + boot.Member.Name
	return boot, true
}

func (r *reply) send(contentType string, body butane.Parts) {
	r.Header().Set("Content-Type", contentType)
	r.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	r.Header().Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(r) // a client that has gone asks again
}
