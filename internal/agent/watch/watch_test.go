package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func framed(response *pb.WatchResponse) []byte {
	body := must.Get(response.Marshal())
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
}

// serve creates each watch, sends what reply gives for its first revision, and ends it as an etcd without a leader does.
func serve(t *testing.T, reply func(from int64) []byte) *Endpoint {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request pb.WatchRequest
		must.Succeed(t, request.Unmarshal(must.Get(io.ReadAll(r.Body))[prefixSize:]))
		_, _ = w.Write(append(framed(&pb.WatchResponse{Created: true}), reply(request.GetCreateRequest().StartRevision)...))
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", "etcdserver: no leader")
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	e := NewEndpoint(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig)
	t.Cleanup(server.Close)
	t.Cleanup(e.Close)
	return e
}

func TestAStreamGivesItsEventsAndWhyItEnded(t *testing.T) {
	events := framed(&pb.WatchResponse{Header: &pb.ResponseHeader{Revision: 9}, Events: []*mvccpb.Event{
		{Kv: &mvccpb.KeyValue{Key: []byte("long"), Value: []byte("value"), Lease: 3}},
		{Kv: &mvccpb.KeyValue{Key: []byte("k")}, Type: mvccpb.DELETE},
		{Kv: &mvccpb.KeyValue{Key: []byte("empty")}},
	}})
	for name, test := range map[string]struct {
		sent []byte
		want string
	}{
		"whole":     {events, "PUT long=value 3, DELETE k= 0, PUT empty= 0, at 9, the watch of etcd has ended: etcdserver: no leader"},
		"cut off":   {events[:len(events)-1], "DELETE k= 0, the watch of etcd has ended"},
		"compacted": {framed(&pb.WatchResponse{CompactRevision: 5, Canceled: true}), ErrCompacted.Error()},
		"refused":   {framed(&pb.WatchResponse{Canceled: true, CancelReason: "denied"}), "etcd has ended the watch: denied"},
		"malformed": {[]byte{0, 0, 0, 0, 2, eventsField<<3 | 2, 100}, errMalformed.Error()},
	} {
		stream, err := serve(t, func(int64) []byte { return test.sent }).Open(t.Context(), 1)
		got := ""
		for err == nil {
			var revision int64
			if _, err = stream.Next(); err == nil {
				revision, err = stream.Read(func(e *mvccpb.Event) error {
					got += fmt.Sprintf("%s %s=%s %d, ", e.Type, e.Kv.Key, e.Kv.Value, e.Kv.Lease)
					return nil
				})
			}
			if err == nil {
				got += fmt.Sprint("at ", revision, ", ")
			}
		}
		if got += err.Error(); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestOnlyASmallBacklogIsRead(t *testing.T) {
	const current, large = 1_000_000, 1 << 30
	for name, test := range map[string]struct {
		backlog, each, database int64
		refused                 bool
	}{
		"a takeover":                    {20_000, 300, large, false},
		"many revisions":                {40_000, 10, 1 << 20, true},
		"many middling values":          {20_000, 3000, large, true},
		"a few large values":            {50, 1_400_000, large, true},
		"all that a small database has": {50, 1_400_000, 1 << 20, false},
	} {
		e := serve(t, func(from int64) []byte {
			revisions := current - from + 1
			if revisions*test.each > maxBacklogBytes {
				t.Errorf("%s: etcd had to read %d revisions", name, revisions)
			}
			return binary.BigEndian.AppendUint32([]byte{0}, uint32(min(revisions, revisionsAtATime)*test.each))
		})
		if err := e.CheckStart(t.Context(), current-test.backlog+1, current, test.database); errors.Is(err, ErrBacklog) != test.refused ||
			err != nil && !test.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
