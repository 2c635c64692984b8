package planner

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestALeaverThatIsOnNoRecordIsRevokedByWhatItsRemovalFinds(t *testing.T) {
	const embedded = "certs: {delivery: embedded}"
	for name, test := range map[string]struct{ inFile, reached, found bool }{
		"in the file":               {true, true, true},
		"in the file, and gone":     {true, false, true},
		"not in the file":           {false, true, true},
		"not in the file, and gone": {false, false, false},
	} {
		w, now := installed(t, config(4, embedded)), time.Now()
		record := w.record.Where(func(e credentials.Entry) bool { return e.Member != "m4" })
		without := w.parse(config(3, embedded))
		c, leaving, state := without, w.report.Members[3], observed.State{}
		if leaving.InFile = test.inFile; test.inFile {
			c = w.parse(config(4, embedded))
		}
		if test.reached {
			state = w.machines["m4"].State
		}
		own := CertificatesOfLeaver(c, w.keys, record, leaving, state, now)
		due, _ := NewAccess(without, w.keys, credentials.Merge(record, own), nil, now).Surplus()
		if len(own) > 0 != test.found || len(own.Holders()) > 1 || !own.IsValid() {
			t.Errorf("%s: found %v", name, own)
		}
		for serial := range certificatesOn(w.machines["m4"].State) {
			if due.Serials().Has(serial) != test.found {
				t.Errorf("%s: apply revokes %v", name, due)
			}
		}
	}
}
