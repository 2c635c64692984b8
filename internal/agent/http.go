package agent

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/etcdgen/etcdgen/internal/member"
)

const loopbackAddress = "127.0.0.1"

// routes are served on the private address too.
func (a *agent) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{DisableCompression: true}))
	routes.HandleFunc("GET "+member.AgentStatusPath, a.serveStatus)
	return routes
}

func (a *agent) serveStatus(w http.ResponseWriter, _ *http.Request) {
	uploads := a.settings.Backups
	status := member.AgentStatus{
		Members: a.settings.Members, Waits: a.journal.waits(), Notes: new(a.notes()),
		Store: uploads.Store.URL, Endpoint: uploads.Store.Endpoint, Recipients: uploads.Recipients,
	}
	if a.uploader != nil {
		status.UploadStatus = a.uploader.Status()
	}
	status.Now = time.Now()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // the client has gone
}

// loopbackRoutes are the metrics, by which apply sees that the agent runs, and FleetLock.
func (a *agent) loopbackRoutes() http.Handler {
	routes := a.routes()
	if a.settings.Reboots && !a.settings.IsFlatcar() {
		routes.Handle("POST /v1/pre-reboot", a.fleetLock(a.preReboot))
		routes.Handle("POST /v1/steady-state", a.fleetLock(a.steadyState))
	}
	return routes
}

func serve(address string, port int, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends only when it is closed
	return server, nil
}

// A privateListener serves on the member's private address, which may come late and may change.
type privateListener struct {
	port    int
	handler http.Handler

	address string
	server  *http.Server
}

// follow moves to the present address. That is published only once the firewall is in place.
func (l *privateListener) follow() (err error) {
	address := member.ReadEnv(member.ListenEnv)[member.PrivateIPVar]
	if l.server != nil && address == l.address {
		return nil
	}
	l.close()
	if l.address = address; address == "" {
		return errors.New("the private address is not known yet")
	}
	l.server, err = serve(address, l.port, l.handler)
	return err
}

func (l *privateListener) close() {
	if l.server != nil {
		_ = l.server.Close() // nothing is left to do about it
		l.server = nil
	}
}
