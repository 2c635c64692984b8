package pxe

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/output/pxe/discovery"
)

const discoveryWarning = "warning: --discover catches ANY machine that boots from this network, whoever owns it. " +
	"Such a machine runs in memory until it is listed in the file or rebooted; no disk is written to"

// takeReport tells a machine whether to go on waiting, or to reboot as a member. That also
// works without --discover, for a serve that is started anew once the file has the machines.
func (s *Server) takeReport(r *reply, request *http.Request) {
	report, err := io.ReadAll(http.MaxBytesReader(r.ResponseWriter, request.Body, discovery.MaxReport))
	if err != nil {
		r.refuse(http.StatusBadRequest, "the report is too long, or was cut off")
		return
	}
	machine, err := discovery.Parse(string(report), clientOf(request))
	if err != nil {
		r.refuse(http.StatusBadRequest, "%s", err)
		return
	}
	site := s.current()
	if boot, ok := site.byMAC[machine.MAC]; ok {
		s.inventory.Remove(machine)
		r.note = "member " + boot.Member.Name + " is listed now, and reboots"
		r.send("text/plain", butane.Parts{[]byte("listed\n")})
		return
	}
	if site.discovery == nil {
		r.refuse(http.StatusNotFound, "unknown MAC %s, and serve was started without --discover", machine.MAC)
		return
	}
	isNew, ok := s.inventory.Add(machine)
	if !ok {
		r.refuse(http.StatusServiceUnavailable, "no more than %d machines are discovered", discovery.MaxMachines)
		return
	}
	r.note, r.quiet = "discovered "+machine.MAC, !isNew
	if m, listed := machine.MemberIn(site.cluster); listed && m.MAC != machine.MAC {
		r.note += ", which is another interface of the member " + m.Name + "; have it boot from " + m.MAC
	}
	r.send("text/plain", butane.Parts{[]byte("waiting\n")})
	select {
	case s.reported <- struct{}{}:
	default:
	}
}

// printMembers prints the block whenever it has changed, but at most once a second, until ctx ends.
func (s *Server) printMembers(ctx context.Context) {
	var printed []byte
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.reported:
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		c := s.good.Load().cluster
		machines := s.inventory.Unlisted(c)
		if len(machines) == 0 {
			continue
		}
		// Another server's addresses may be leases that change.
		if block := discovery.Members(c, machines, s.config.DHCP == dhcp.Full); !bytes.Equal(block, printed) {
			s.log.Printf("check the disks below, and put the block in the place of the members in %s", c.File)
			_, _ = s.config.Out.Write(append(block, '\n'))
			printed = block
		}
	}
}
