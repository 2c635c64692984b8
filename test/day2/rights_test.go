//go:build linux

package day2

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// leftEarly finds the advice for a name that left the file before the first generation.
var leftEarly = regexp.MustCompile("if not, run `etcdgen certs revoke cluster.yaml ([a-z0-9-]+)`")

// checkApply comes once the cluster is healthy, so that every history has its access checked at the end.
func (h *history) checkApply() {
	h.require(rightsHold, within(bootLimit, func() error {
		if h.etcdgen("apply", file) {
			return nil
		}
		for _, match := range leftEarly.FindAllStringSubmatch(h.said, -1) {
			h.etcdgen("certs", "revoke", file, match[1])
		}
		return errors.New("apply fails on a healthy cluster")
	}))
}

// checkAccess comes after an apply that exited with 0. It asks again only while a member cannot answer, never after a wrong answer.
func (h *history) checkAccess(c *checkout) {
	h.t.Helper()
	want, err := h.roll.applied(c.grant)
	h.require(rightsHold, err)
	voters := h.voters(c)
	errs := make([]error, len(voters))
	var probes sync.WaitGroup
	for i, m := range voters {
		// A stopped member has its files, and is probed by the next apply that finds it running.
		// So does a damaged one, which apply must have named.
		if m.Exists(member.HoldFile) && member.ParseHold(m.ReadFile(member.HoldFile)).Stop() != nil ||
			len(h.damaged[m]) > 0 && strings.Contains(h.said, "note: "+m.Name+" does not serve") {
			errs[i] = checkFiles(m, c.facts())
			continue
		}
		probes.Go(func() { errs[i] = errors.Join(h.probeMember(c, m, want), checkFiles(m, c.facts())) })
	}
	probes.Wait()
	h.require(rightsHold, errors.Join(errs...))
	counts := map[access]int{}
	for _, a := range want {
		counts[a]++
	}
	h.logf("%s give %d of %d credentials the file's access: %v", machineNames(voters), len(want), len(h.roll.all), counts)
}

// voters leave out a member that has never joined, for which an apply need not wait.
func (h *history) voters(c *checkout) (voters []*testbed.Machine) {
	h.t.Helper()
	var v view
	h.require(rightsHold, within(bootLimit, func() error {
		err := errors.New("no member is in reach")
		for _, name := range c.memberNames() {
			if m := h.bed.Machine(name); err != nil && h.isReachable(m) {
				err = h.as(c, m, c.admin, func(ctx context.Context, connection *grpc.ClientConn) (err error) {
					v, err = readView(ctx, connection)
					return err
				})
			}
		}
		return err
	}))
	for _, name := range v.voters {
		if !c.lists(name) || !h.isReachable(h.bed.Machine(name)) {
			h.require(rightsHold, fmt.Errorf("%q votes, and is out of reach or not in the file", name))
		}
		voters = append(voters, h.bed.Machine(name))
	}
	return voters
}

// as makes requests over a new connection.
func (h *history) as(c *checkout, m *testbed.Machine, pair tls.Certificate, do func(context.Context, *grpc.ClientConn) error) error {
	connection, err := h.clients.dial(m, pair, c.roots)
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(h.t.Context(), requestLimit)
	defer cancel()
	return do(ctx, connection)
}

func (h *history) probeMember(c *checkout, m *testbed.Machine, want map[*credential]access) error {
	got := map[*credential]access{}
	var onPeerPort []error
	for credential := range want {
		err := within(bootLimit, func() (err error) {
			if got[credential], err = h.probe(c, m, credential); err == nil && got[credential] == refused {
				// A member that is stopping also hangs up.
				err = h.as(c, m, c.admin, func(ctx context.Context, connection *grpc.ClientConn) error {
					_, err := readView(ctx, connection)
					return err
				})
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s gives no answer to %s: %w", m.Name, credential, err)
		}
		if credential.kind == peerCertificate {
			onPeerPort = append(onPeerPort, h.checkPeerPort(c, m, credential, want[credential] != refused))
		}
	}
	return errors.Join(compareAccess(m.Name, want, got), errors.Join(onPeerPort...))
}

// hungUp is how a certificate is refused: in the handshake, or by the revocation list just after it.
var hungUp = regexp.MustCompile(`remote error: tls: |EOF|connection reset|broken pipe|closed`)

// probe deletes keys that do not exist, which takes the right to write and changes nothing.
func (h *history) probe(c *checkout, m *testbed.Machine, credential *credential) (got access, err error) {
	pair := credential.pair
	if credential.kind == password {
		pair = c.admin // a login takes the certificate's place
	}
	err = h.as(c, m, pair, func(ctx context.Context, connection *grpc.ClientConn) (failure error) {
		if credential.kind == password {
			login, err := pb.NewAuthClient(connection).Authenticate(ctx,
				&pb.AuthenticateRequest{Name: credential.holder, Password: credential.id})
			if err != nil {
				return err
			}
			ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, login.Token)
		}
		kv := pb.NewKVClient(connection)
		got = accessBy(func(prefix string, write bool) bool {
			var err error
			if key := []byte(prefix + "absent"); write {
				_, err = kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: key})
			} else {
				_, err = kv.Range(ctx, &pb.RangeRequest{Key: key})
			}
			if !isOneOf(err, rpctypes.ErrPermissionDenied, rpctypes.ErrUserEmpty) {
				failure = cmp.Or(failure, err)
			}
			return err == nil
		})
		return failure
	})
	switch {
	case credential.kind != password && status.Code(err) == codes.Unavailable && hungUp.MatchString(err.Error()),
		isOneOf(err, rpctypes.ErrAuthFailed, rpctypes.ErrAuthNotEnabled),
		err != nil && strings.Contains(err.Error(), "password was given for no password user"):
		return refused, nil
	}
	return got, err
}

func isOneOf(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(rpctypes.Error(err), target) })
}

// checkPeerPort connects from the holder's own machine, since etcd holds a peer to the address in its certificate.
func (h *history) checkPeerPort(c *checkout, m *testbed.Machine, credential *credential, want bool) error {
	from := h.bed.Machine(credential.holder)
	if !h.isReachable(from) {
		return nil
	}
	config := presenting(credential.pair, c.roots)
	config.ServerName = m.Host
	client := http.Client{Timeout: requestLimit, Transport: &http.Transport{
		DialContext: from.Net.DialContext, DisableKeepAlives: true, TLSClientConfig: config,
	}}
	var accepted bool
	err := within(bootLimit, func() error {
		reply, err := client.Get("https://" + net.JoinHostPort(m.IP.String(), "2380") + "/version")
		if accepted = err == nil; accepted {
			return reply.Body.Close()
		}
		if hungUp.MatchString(err.Error()) {
			return nil
		}
		return err
	})
	if err == nil && accepted != want {
		err = fmt.Errorf("the peer port of %s accepts %s: %t", m.Name, credential, accepted)
	}
	return err
}

var quotaLine = regexp.MustCompile(`ETCD_QUOTA_BACKEND_BYTES=\D?(\d+)`)

// factsOn reads a machine's quota and SSH keys. It gives nil for one that is not set up.
func factsOn(m *testbed.Machine) facts {
	env, _ := os.ReadFile(m.Path(member.EtcdEnv))
	keys, err := os.ReadFile(m.Path(member.SSHKeys))
	quota := quotaLine.FindSubmatch(env)
	if err != nil || quota == nil {
		return nil
	}
	f := facts{quotaFact: string(quota[1])}
	for _, key := range colleaguesKeys {
		if strings.Contains(string(keys), key) {
			f[sshKeyFact+key] = listed
		}
	}
	return f
}

func checkFiles(m *testbed.Machine, want facts) error {
	maps.DeleteFunc(want, func(name, _ string) bool { return name != quotaFact && !strings.HasPrefix(name, sshKeyFact) })
	if got := factsOn(m); !maps.Equal(got, want) {
		return fmt.Errorf("%s has %v, not %v", m.Name, got, want)
	}
	return nil
}

// look reads what it can of the settings in force, from each machine's disk and from each cluster that answers at once.
func (h *history) look() map[string]facts {
	places := map[string]facts{}
	var mu sync.Mutex
	var lookers sync.WaitGroup
	for _, m := range h.machines {
		lookers.Go(func() {
			onDisk, cluster, inEtcd := factsOn(m), uint64(0), facts(nil)
			if h.isReachable(m) {
				_ = h.clients.call(m, func(ctx context.Context, connection *grpc.ClientConn) (err error) {
					cluster, inEtcd, err = factsInEtcd(ctx, connection)
					return err
				}) // it may have no quorum
			}
			mu.Lock()
			defer mu.Unlock()
			places[m.Name], places[fmt.Sprint(m.Name, " in ", cluster)] = onDisk, inEtcd
		})
	}
	lookers.Wait()
	maps.DeleteFunc(places, func(_ string, f facts) bool { return f == nil })
	return places
}

func factsInEtcd(ctx context.Context, connection *grpc.ClientConn) (uint64, facts, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	v, err := readView(ctx, connection)
	if err != nil {
		return 0, nil, err
	}
	f := facts{}
	for _, name := range v.voters {
		f[memberFact+name] = listed
	}
	for _, name := range clientNames {
		role, err := pb.NewAuthClient(connection).RoleGet(ctx, &pb.AuthRoleGetRequest{Role: rbac.RoleOf(name)})
		if err != nil && !isOneOf(err, rpctypes.ErrRoleNotFound) {
			return 0, nil, err
		}
		var c client
		for _, permission := range role.GetPerm() {
			if permission.PermType == authpb.READ {
				c.read += string(permission.Key)
			} else {
				c.write += string(permission.Key)
			}
		}
		f[limitsFact+name] = c.limits()
	}
	return v.cluster, f, nil
}
