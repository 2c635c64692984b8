package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A status lists alarms as text, which leaves out a member ID of 0. Unlike the alarm API, it needs no quorum.
var alarmText = regexp.MustCompile(`(?:memberID:\s*(\d+)\s+)?alarm:\s*(\w+)`)

func statusOf(reply *pb.StatusResponse) *observed.Status {
	if reply == nil {
		return nil
	}
	s := &observed.Status{
		ClusterID: member.ID(reply.Header.ClusterId), MemberID: member.ID(reply.Header.MemberId), Leader: member.ID(reply.Leader),
		IsLearner: reply.IsLearner, Version: reply.Version, Revision: reply.Header.Revision,
		RaftIndex: reply.RaftIndex, RaftAppliedIndex: reply.RaftAppliedIndex,
		DBSize: reply.DbSize, DBSizeInUse: reply.DbSizeInUse, DBSizeQuota: reply.DbSizeQuota,
	}
	_, _ = fmt.Sscanf(reply.StorageVersion, "3.%d", &s.StorageSeries) // it may be empty
	if reply.DowngradeInfo.GetEnabled() {
		_, _ = fmt.Sscanf(reply.DowngradeInfo.TargetVersion, "3.%d", &s.DowngradeTo)
	}
	for _, match := range alarmText.FindAllStringSubmatch(strings.Join(reply.Errors, "\n"), -1) {
		id, _ := strconv.ParseUint(match[1], 10, 64)
		s.Alarms = append(s.Alarms, observed.Alarm{Kind: match[2], MemberID: member.ID(id)})
	}
	return s
}

func peersOf(list *pb.MemberListResponse) (peers []*observed.Peer) {
	for _, m := range list.Members {
		peers = append(peers, &observed.Peer{
			ID: member.ID(m.ID), Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, IsLearner: m.IsLearner,
		})
	}
	return peers
}

// plainError is gRPC's error without its code, in whose place a timeout has the standard library's.
func plainError(err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.DeadlineExceeded:
		return context.DeadlineExceeded
	}
	return errors.New(status.Convert(err).Message())
}
