package history

import (
	"testing"
	"time"
)

func TestACopyWithOnlyItsIDDoesNotHideAWholeOne(t *testing.T) {
	settings := Settings{"registry.auth": "auth.json"}
	id := ID{2, settings.Digest()}
	whole := Generation{ID: id, At: time.Now(), Rollback: id, Files: Settings{"registry.auth.contents": "new"}}
	stub, full := Held{[]ID{id}, Generation{ID: id}}, Held{[]ID{id}, whole}
	stale := Checkout{Settings: settings, Files: Settings{"registry.auth.contents": "old"}}
	for _, members := range []Members{{stub, full}, {full, stub}} {
		if newest := members.Newest(); len(newest) != 1 || newest[0].Rollback != id {
			t.Errorf("the newest are %#v", newest)
		}
		if _, isBehind := stale.Unknown(members); !isBehind {
			t.Error("a checkout with the earlier credentials is up to date")
		}
	}
}
