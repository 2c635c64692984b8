// Package watch reads etcd's watch of all keys one event at a time, in constant memory.
//
// etcd sends a revision as one message, however many keys it deletes, and a gRPC client
// holds each message whole. etcd can cut messages into fragments, but takes time for
// that in the square of their events. So this package reads the HTTP/2 stream itself.
package watch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/encoding/protowire"
)

// ErrCompacted ends a watch whose next revision etcd no longer has.
var ErrCompacted = errors.New("etcd has compacted revisions that were not uploaded")

var errMalformed = errors.New("etcd's watch has sent what is no response")

const (
	// prefixSize is that of gRPC's flag for compression and a message's length.
	prefixSize = 5
	// eventsField is the number of WatchResponse.Events.
	eventsField = 11
)

// A Stream is one watch. [Stream.Next] and [Stream.Read] take turns.
type Stream struct {
	response *http.Response
	body     *bufio.Reader
	// message is what is left of the present one.
	message limited
	field   []byte
}

// Open returns once etcd has created the watch. The caller closes it.
func (e *Endpoint) Open(ctx context.Context, from int64) (*Stream, error) {
	all := &pb.WatchCreateRequest{Key: []byte{0}, RangeEnd: []byte{0}, StartRevision: from}
	create := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: all}}
	body, _ := create.Marshal() // it has only numbers and bytes
	body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+"/etcdserverpb.Watch/Watch", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	// Without a leader the member hears of no writes, and another may.
	request.Header.Set(rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("cannot watch etcd: %w", err)
	}
	s := &Stream{response: response, body: bufio.NewReaderSize(response.Body, 64<<10)}
	if _, err = s.Next(); err == nil {
		_, err = s.Read(func(*mvccpb.Event) error { return errMalformed })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the watch.
func (s *Stream) Close() { _ = s.response.Body.Close() } // nothing is left to do about it

// Next waits for a response, which has whole revisions, and gives its size.
func (s *Stream) Next() (size int64, err error) {
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(s.body, prefix[:]); err != nil {
		return 0, s.ended(err)
	}
	if prefix[0] != 0 {
		return 0, errMalformed
	}
	s.message = limited{s.body, int64(binary.BigEndian.Uint32(prefix[1:]))}
	return s.message.left, nil
}

// Read gives the response's events, each valid only during the call, and the revision that etcd was at.
func (s *Stream) Read(visit func(*mvccpb.Event) error) (revision int64, err error) {
	var others []byte
	var pair mvccpb.KeyValue
	event := &mvccpb.Event{}
	for s.message.left > 0 {
		// Each field is a tag and a number, which is its value or the length of that.
		tag, tagErr := binary.ReadUvarint(&s.message)
		number, err := binary.ReadUvarint(&s.message)
		if err = cmp.Or(tagErr, err); err != nil {
			return 0, s.ended(err)
		}
		field, kind := protowire.DecodeTag(tag)
		if s.field = s.field[:0]; kind == protowire.BytesType && number <= uint64(s.message.left) {
			s.field = slices.Grow(s.field, int(number))[:number]
			s.message.left -= int64(number)
			if _, err := io.ReadFull(s.body, s.field); err != nil {
				return 0, s.ended(err)
			}
		} else if kind != protowire.VarintType {
			return 0, errMalformed
		}
		if field != eventsField {
			others = append(binary.AppendUvarint(binary.AppendUvarint(others, tag), number), s.field...)
			continue
		}
		pair = mvccpb.KeyValue{Key: pair.Key[:0], Value: pair.Value[:0]}
		if *event = (mvccpb.Event{Kv: &pair}); event.Unmarshal(s.field) != nil {
			return 0, errMalformed
		}
		if err := visit(event); err != nil {
			return 0, err
		}
	}
	var response pb.WatchResponse
	switch {
	case response.Unmarshal(others) != nil:
		return 0, errMalformed
	case response.CompactRevision != 0:
		return 0, ErrCompacted
	case response.Canceled:
		return 0, errors.New("etcd has ended the watch: " + response.CancelReason)
	}
	return response.Header.GetRevision(), nil
}

// ended prefers etcd's own reason, which is among the headers if it has sent nothing else.
func (s *Stream) ended(err error) error {
	const reason = "Grpc-Message"
	return errors.New("the watch of etcd has ended: " +
		cmp.Or(s.response.Trailer.Get(reason), s.response.Header.Get(reason), err.Error()))
}

type limited struct {
	from *bufio.Reader
	left int64
}

func (l *limited) ReadByte() (byte, error) {
	if l.left == 0 {
		return 0, errMalformed
	}
	l.left--
	return l.from.ReadByte()
}
