package health

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Release 1 recorded nothing on the members, so their certificates have to tell.
func TestOlderSecretsAreToldFromNewerOnes(t *testing.T) {
	c := newWorld(t, 1).cluster
	now := time.Now()
	first := must.Get(secrets.New(c, now))
	renewed := *first
	must.Succeed(t, renewed.Renew(c.Certs.Validity, now.Add(time.Hour)))
	history := []*secrets.Secrets{first, &renewed}
	for range 3 {
		// In the same second, so that no date tells the steps apart.
		history = append(history, must.Get(history[len(history)-1].Rotated(c, now.Add(time.Hour))))
	}
	const stepOne, stepThree = 2, 4

	for applied, onMember := range history {
		w := newWorld(t, 1)
		state := observed.State{Etcd: member.Env{member.NameVar: "m1"}}
		state.CA, state.ServerCert = string(onMember.Bundle()), string(must.Get(onMember.IssueMember(certs.Server,
			"m1")).Cert)
		for checkout, s := range history {
			// A member that shares no CA with the checkout is refused at the login.
			if applied == stepThree && checkout < stepOne {
				continue
			}
			want := checkout < applied
			cause := cmp.Or(NewerSecrets(s, state), DroppedCA(s, state))
			w.Secrets, w.Machines["m1"] = s, state
			if warned := strings.Contains(fmt.Sprint(w.assess().Warnings), "out of date"); warned != want {
				t.Errorf("secrets %d against a member with secrets %d: status warns: %t", checkout, applied, warned)
			}
			if (cause != "") != want {
				t.Errorf("secrets %d against a member with secrets %d: got %v, want a refusal: %t", checkout,
					applied, cause, want)
			}
		}
	}
}

func TestACancellationIsNewerThanAMemberThatBootedAtStepOne(t *testing.T) {
	c, now := newWorld(t, 1).cluster, time.Now()
	stepOne := must.Get(must.Get(secrets.New(c, now)).Rotated(c, now))
	state := observed.State{CA: string(stepOne.Bundle()), ServerCert: string(must.Get(stepOne.IssueMember(certs.Server, "m1")).Cert)}
	if cause := NewerSecrets(must.Get(stepOne.Cancelled(c, now)), state); cause != "" {
		t.Error(cause)
	}
}
