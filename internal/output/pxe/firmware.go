package pxe

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/output/pxe/ipxe"
)

// maxProgram is many times the size of any iPXE.
const maxProgram = 16 << 20

// firmwareServers lead a machine from its firmware into iPXE.
type firmwareServers struct {
	programs ipxe.Programs
	dhcp     *dhcp.Server
	tftp     net.PacketConn
}

func (s *Server) listenForFirmware(ctx context.Context) (_ *firmwareServers, err error) {
	first := s.good.Load()
	link, err := dhcp.FindLink(ctx, first.cluster)
	if err != nil {
		return nil, err
	}
	f := &firmwareServers{programs: ipxe.Find(func(name string) ([]byte, error) { return s.readProgram(first, name) })}
	f.dhcp, err = dhcp.Listen(ctx, dhcp.Config{
		Mode: s.config.DHCP, Link: link, Discover: s.config.Discover, Programs: f.programs,
		Cluster: s.recent, Logf: s.log.Printf,
		Booting: func(mac string) { s.progress.reach(s.good.Load(), mac, stepFirmware) },
	})
	if err != nil {
		return nil, err
	}
	if f.tftp, err = link.Listen(ctx, ipxe.TFTPPort); err != nil {
		f.dhcp.Close()
		return nil, err
	}
	for _, firmware := range ipxe.Firmwares(first.cluster.PXE.Arch) {
		if program, ok := f.programs[firmware]; ok {
			s.log.Printf("iPXE for %s is %s", firmware, program.Source)
		} else {
			s.log.Printf("warning: a machine with %s can boot only if it has iPXE already; %s", firmware, ipxe.Remedy(firmware))
		}
	}
	return f, nil
}

func (s *Server) readProgram(site *site, name string) ([]byte, error) {
	file, info, err := openAsset(s.config.Assets, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxProgram || s.secretIn(site, file, name) != "" {
		s.log.Printf("warning: %s in --assets is not iPXE, and is not served", name)
		return nil, errors.New("not iPXE")
	}
	return io.ReadAll(file)
}

func (f *firmwareServers) close() {
	f.dhcp.Close()
	_ = f.tftp.Close()
}

func (s *Server) serveFirmware(ctx context.Context, servers *errgroup.Group) {
	f := s.firmware
	role := map[dhcp.Mode]string{dhcp.Proxy: "as a proxy", dhcp.Full: "with addresses"}[s.config.DHCP]
	s.log.Printf("answering DHCP %s, and TFTP, on %s (%s)", role, f.dhcp.Link.Interface, f.dhcp.Link.Address)
	servers.Go(func() error { return f.dhcp.Serve(ctx) })
	servers.Go(func() error { return f.programs.ServeTFTP(ctx, f.tftp, s.log.Printf) })
}

// serveProgram is for UEFI's HTTP boot.
func (s *Server) serveProgram(r *reply, name string) {
	content, ok := s.firmware.programs.File(name)
	if !ok {
		r.refuse(http.StatusNotFound, "no such program")
		return
	}
	contentType := "application/octet-stream"
	if strings.HasSuffix(name, ".efi") {
		contentType = "application/efi"
	}
	r.note = "iPXE"
	r.send(contentType, butane.Parts{content})
}
