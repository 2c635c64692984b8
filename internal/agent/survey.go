package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// notesTimeout keeps a machine that is off from slowing each round.
const notesTimeout = 2 * time.Second

// A survey is the whole cluster at one moment, as this machine sees it. Its own etcd may be down.
type survey struct {
	*health.Report
	observer *etcdclient.Observer
	self     health.Member
	// agents has the notes of those that answer, this one's too.
	agents map[string]member.AgentNotes
}

// endpoints are the members that this machine's files list. All use the same ports.
func endpoints() (all []health.Endpoint) {
	own := ownEndpoint()
	own.PeerURLs = []string{member.ReadEnv(member.EtcdEnv)[member.PeerURLVar]}
	for entry := range strings.SplitSeq(member.ReadEnv(member.ClusterEnv)[member.MembersVar], ",") {
		if name, url, ok := strings.Cut(entry, "="); ok && name != own.Member {
			host, _ := member.HostPort(url)
			target := observed.Target{Member: name, Host: host, Port: own.Port}
			all = append(all, health.Endpoint{Target: target, PeerURLs: []string{url}})
		}
	}
	return append(all, own)
}

// askAgents leaves out those that do not answer, or that are of an earlier release.
func (a *agent) askAgents(ctx context.Context) map[string]member.AgentNotes {
	ctx, cancel := context.WithTimeout(ctx, notesTimeout)
	defer cancel()
	var asking sync.WaitGroup
	all := endpoints()
	told := make([]*member.AgentNotes, len(all))
	told[len(all)-1] = new(a.notes())
	for i, endpoint := range all[:len(all)-1] {
		endpoint.Port = a.settings.Port
		asking.Go(func() {
			if status, err := etcdclient.AskAgent(ctx, etcdclient.Direct{}, endpoint.Target); err == nil {
				told[i] = status.Notes
			}
		})
	}
	asking.Wait()
	agents := map[string]member.AgentNotes{}
	for i, notes := range told {
		if notes != nil {
			agents[all[i].Member] = *notes
		}
	}
	return agents
}

// survey judges by the cluster that apply has recorded on this machine. The caller closes it.
func (a *agent) survey(ctx context.Context) (*survey, error) {
	text, _ := os.ReadFile(member.RecordFile) // without one, a single cluster is the right one
	record, err := member.ParseRecord(string(text))
	if err != nil {
		return nil, err
	}
	v := &survey{}
	if v.observer, _, err = newObserver(); err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers := v.observer.Observe(asking, endpoints())
	v.Report = health.Survey(answers, health.Evidence{Lock: record.Cluster}, quotaSetting())
	v.self, v.agents = v.Member(ownName()), a.askAgents(ctx)
	return v, nil
}

func (v *survey) close() { _ = v.observer.Close() } // nothing is left to do about it

// checkNoPause goes by the disks, which follow the key while that can be read.
func (v *survey) checkNoPause() error {
	for _, name := range slices.Sorted(maps.Keys(v.agents)) {
		if pause := v.agents[name].Paused; pause != "" {
			return errors.New(oneLine(pause))
		}
	}
	return nil
}

// unlessPaused is [withMachineLock] for an action. It asks the agents anew, since what leads to one can take minutes.
func (a *agent) unlessPaused(ctx context.Context, purpose string, step func(*root) error) error {
	return withMachineLock(ctx, purpose, func(r *root) error {
		now := survey{agents: a.askAgents(ctx)}
		// An agent that is being stopped hears no other.
		if err := cmp.Or(now.checkNoPause(), ctx.Err()); err != nil {
			return err
		}
		return step(r)
	})
}

// disarm clears all alarms of one kind, and any that cannot stay without them. That
// kind must be raised, and NOSPACE must be without CORRUPT, or there may be none to clear.
func (a *agent) disarm(ctx context.Context, v *survey, kind, evidence string) error {
	alarms := v.AlarmsToClear(func(alarm observed.Alarm) bool { return alarm.Kind == kind })
	if other := alarms[0].Kind; other != kind {
		evidence += "; " + other + " goes with it, since etcd would no longer enforce that on every member"
	}
	return a.unlessPaused(ctx, "clearing the alarm "+kind, func(*root) error {
		action := newAction(member.Disarmed, "", kind+": "+evidence)
		a.recordStart(ctx, action)
		client, err := v.observer.Client(v.self.Target)
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if err == nil {
			_, err = etcdclient.Disarm(v.Report, alarms, func(request etcdclient.Request) error { return request(ctx, client) })
		}
		if a.record(ctx, action, err); err == nil {
			a.journal.say("cleared the alarm " + kind + ": " + evidence)
		}
		return err
	})
}
