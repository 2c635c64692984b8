package remote

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ClockOffset is how far the machine's clock is ahead of this one's, give or take the margin.
func (s *Session) ClockOffset(ctx context.Context) (offset, margin time.Duration, err error) {
	// The quickest of a few round trips has the least doubt.
	for range 5 {
		sent := time.Now()
		output, err := s.call(ctx, "clock")
		if err != nil {
			return 0, 0, err
		}
		half := time.Since(sent) / 2
		sinceEpoch, err := time.ParseDuration(output + "s")
		if err != nil {
			return 0, 0, fmt.Errorf("date printed %q", output)
		}
		if margin == 0 || half < margin {
			offset, margin = time.Unix(0, 0).Add(sinceEpoch).Sub(sent.Add(half)), half
		}
	}
	return offset, margin, nil
}

var ddSeconds = regexp.MustCompile(`copied, ([0-9.e-]+) s`)

// ProbeFsync times up to 200 small, synced writes on the data disk, for five seconds at most.
func (s *Session) ProbeFsync(ctx context.Context) ([]time.Duration, error) {
	output, err := s.call(ctx, "probe_fsync")
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), "dd: ")
		if cause, _, _ = strings.Cut(cause, ";"); cause != "" {
			return nil, &CommandError{"probe_fsync", cause}
		}
		return nil, err
	}
	var times []time.Duration
	for _, match := range ddSeconds.FindAllStringSubmatch(output, -1) {
		seconds, _ := strconv.ParseFloat(match[1], 64) // dd prints a number there
		times = append(times, time.Duration(seconds*float64(time.Second)))
	}
	return times, nil
}

// DiskHistograms are etcd's, in Prometheus's text format. There are none if it does not run.
func (s *Session) DiskHistograms(ctx context.Context, state observed.State) string {
	output, _ := s.call(ctx, "disk_histograms", spec.URL(state.ClientListener()))
	return output + "\n"
}

var linkMTU = regexp.MustCompile(` mtu (\d+) `)

// MTU is that of the interface that has the address.
func (s *Session) MTU(ctx context.Context, address netip.Addr) (int, error) {
	output, err := s.call(ctx, "link_of", address.String())
	if match := linkMTU.FindStringSubmatch(output); match != nil {
		return strconv.Atoi(match[1])
	}
	return 0, fmt.Errorf("cannot find the interface of %s: %w", address, err)
}

// A Path is how a machine reaches a peer.
type Path struct {
	// Pings is how many of PingsSent were answered, and RoundTrip their mean time.
	Pings     int
	RoundTrip time.Duration
	// FullSize is true if a packet that fills the MTU was answered.
	FullSize bool
	// Reaches is true if the peer's machine accepted or refused a connection. A firewall may drop it.
	Reaches bool
}

// PingsSent is how many small packets [Session.ProbePath] sends.
const PingsSent = 5

var (
	pingsReceived = regexp.MustCompile(`(\d+) received`)
	pingMean      = regexp.MustCompile(`= [\d.]+/([\d.]+)/`)
)

// ProbePath takes a few seconds.
func (s *Session) ProbePath(ctx context.Context, peer netip.AddrPort, mtu int) (Path, error) {
	headers := 28
	if peer.Addr().Is6() {
		headers = 48
	}
	output, err := s.call(ctx, "probe_path", peer.Addr().String(), strconv.Itoa(mtu-headers), peer.String())
	part := splitParts(output)
	received := func(report string) (count int) {
		if match := pingsReceived.FindStringSubmatch(report); match != nil {
			count, _ = strconv.Atoi(match[1]) // digits
		}
		return count
	}
	path := Path{
		Pings: received(part["small"]), FullSize: received(part["large"]) > 0,
		Reaches: strings.Contains(part["tcp"], "connected\n") || strings.Contains(part["tcp"], "Connection refused"),
	}
	if match := pingMean.FindStringSubmatch(part["small"]); match != nil {
		path.RoundTrip, _ = time.ParseDuration(match[1] + "ms") // a number
	}
	return path, err
}

// Firewall lists etcdgen's rules. It fails if there are none.
func (s *Session) Firewall(ctx context.Context) (string, error) { return s.call(ctx, "firewall") }

// Collect gathers the journal of etcd and of these units, and the settings, by a file name for each.
func (s *Session) Collect(ctx context.Context, units ...string) (map[string]string, error) {
	output, err := s.call(ctx, append([]string{"collect"}, units...)...)
	files := splitParts(output)
	// What a command printed outside any file.
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	return files, err
}
