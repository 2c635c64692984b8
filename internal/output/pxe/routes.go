package pxe

import (
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/render"
)

// bootScript asks again with a MAC. netX is the interface that booted; a plain
// ${mac} is the first one's.
const bootScript = "#!ipxe\nchain ipxe?mac=${netX/mac:hexhyp}\n"

func (s *Server) route(r *reply, request *http.Request) {
	path, isPost := request.URL.Path, request.Method == http.MethodPost
	asset, isAsset := strings.CutPrefix(path, "/assets/")
	program, isProgram := strings.CutPrefix(path, dhcp.ProgramRoute)
	switch {
	case isPost && path == render.ProgressRoute:
		s.takeProgress(r, request)
	case isPost && path == render.DiscoverRoute:
		s.takeReport(r, request)
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		r.Header().Set("Allow", "GET, HEAD")
		r.refuse(http.StatusMethodNotAllowed, "only GET and HEAD are served")
	case isAsset:
		s.serveAsset(r, request, asset)
	case isProgram && s.firmware != nil:
		s.serveProgram(r, program)
	case path == "/boot.ipxe", path == "/boot.ipxe.0":
		r.note = "first script"
		r.send("text/plain", butane.Parts{[]byte(bootScript)})
	case path == "/ipxe":
		s.serveScript(r, request)
	case path == "/ignition":
		s.serveConfig(r, request)
	default:
		r.refuse(http.StatusNotFound, "no such route")
	}
}

func (s *Server) serveScript(r *reply, request *http.Request) {
	mac, ok := macOf(r, request)
	if !ok {
		return
	}
	site := s.current()
	if _, isMember := site.byMAC[mac]; !isMember && site.discovery != nil {
		r.note = "discovering " + mac
		r.send("text/plain", butane.Parts{[]byte(site.discovery.Boot(mac).Script())})
	} else if boot, ok := site.member(r, mac); ok {
		s.progress.reachScript(site, mac, clientOf(request))
		r.send("text/plain", butane.Parts{[]byte(boot.Boot.Script())})
	}
}

func (s *Server) serveConfig(r *reply, request *http.Request) {
	mac, ok := macOf(r, request)
	if !ok {
		return
	}
	site, stage := s.current(), request.URL.Query().Get(render.StageParameter)
	switch {
	// Also for a machine that was listed while it booted. A member's config would run in memory there.
	case stage == render.DiscoverStage && site.discovery != nil:
		r.note = "discovering " + mac
		r.send("application/json", site.discovery.Ignition)
	case stage == render.DiscoverStage:
		r.refuse(http.StatusNotFound, "serve was started without --discover")
	default:
		if boot, ok := site.member(r, mac); ok {
			config := boot.Ignition
			if boot.Installer != nil && stage == render.InstallStage {
				config = boot.Installer
			}
			s.progress.reach(site, mac, stepConfig)
			r.send("application/json", config)
		}
	}
}

// macOf reads who is asking, or refuses the request.
func macOf(r *reply, request *http.Request) (string, bool) {
	mac, err := net.ParseMAC(request.URL.Query().Get("mac"))
	if err != nil || len(mac) != 6 {
		r.refuse(http.StatusBadRequest, "missing or malformed MAC")
		return "", false
	}
	return mac.String(), true
}

// member finds the one with that MAC, or refuses the request.
func (s *site) member(r *reply, mac string) (render.NetBoot, bool) {
	boot, ok := s.byMAC[mac]
	if !ok {
		r.refuse(http.StatusNotFound, "unknown MAC %s", mac)
		return boot, false
	}
	r.note = "member " + boot.Member.Name
	return boot, true
}

func clientOf(request *http.Request) netip.Addr {
	client, _ := netip.ParseAddrPort(request.RemoteAddr) // TCP always gives one
	return client.Addr().Unmap().WithZone("")
}

func (r *reply) send(contentType string, body butane.Parts) {
	r.Header().Set("Content-Type", contentType)
	r.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	r.Header().Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(r) // a client that has gone asks again
}
