package apply

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Release 1 recorded nothing on the members, so their certificates have to tell.
func TestOlderSecretsAreToldFromNewerOnes(t *testing.T) {
	c := must.Get(spec.Parse("cluster.yaml", []byte(config(1))))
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
		n := &Node{Member: c.Members[0]}
		n.State.CA, n.State.ServerCert = string(onMember.Bundle()), string(must.Get(onMember.IssueMember(certs.Server,
			"m1")).Cert)
		for checkout, s := range history {
			// A member that shares no CA with the checkout is refused at the login.
			if applied == stepThree && checkout < stepOne {
				continue
			}
			cancelsRotation := applied == stepOne && checkout == stepOne-1
			want := checkout < applied && !cancelsRotation
			err := CheckSecrets(secrets.Store{Cluster: c}, s, Nodes{n})
			if (err != nil) != want {
				t.Errorf("secrets %d against a member with secrets %d: got %v, want a refusal: %t", checkout,
					applied, err, want)
			}
		}
	}
}
