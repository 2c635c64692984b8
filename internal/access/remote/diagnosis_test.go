package remote

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func TestTheJournalTellsHowEtcdLastFailed(t *testing.T) {
	const (
		badDatabase = `{"level":"panic","msg":"failed to open database","error":"invalid database"}`
		ready       = `{"level":"info","msg":"ready to serve client requests"}`
	)
	fatal := func(err string) string { return `{"level":"fatal","msg":"discovery failed","error":"` + err + `"}` }
	for name, test := range map[string]struct {
		lines []string
		want  observed.Failure
		cause string
	}{
		"nothing": {nil, observed.NoFailure, ""},
		"a corrupt database": {
			[]string{ready, badDatabase, "panic: failed to open database"}, observed.CorruptDatabase, "invalid database",
		},
		"it has recovered": {[]string{badDatabase, ready}, observed.NoFailure, ""},
		"a corrupt log":    {[]string{fatal("walpb: crc mismatch")}, observed.CorruptLog, "crc mismatch"},
		"a deleted database": {
			[]string{`{"level":"panic","msg":"failed to recover v3 backend from snapshot",` +
				`"error":"failed to find database snapshot file (snap: snapshot file doesn't exist)"}`},
			observed.CorruptDatabase, "failed to recover",
		},
		"a bare panic": {
			[]string{ready, "panic: freepages: failed to get all reachable pages"}, observed.CorruptDatabase, "freepages",
		},
		"an unknown panic": {[]string{"panic: runtime error: invalid memory address"}, observed.Panic, "invalid memory"},
		"a full disk": {
			[]string{fatal("write /var/lib/etcd/member/wal/0.tmp: no space left on device")}, observed.DiskFull, "no space",
		},
		"a wrong owner": {[]string{fatal("open /var/lib/etcd/member/wal: permission denied")}, observed.Crash, "denied"},
		"a port in use": {[]string{fatal("bind: address already in use")}, observed.Crash, "in use"},
		"a failing join": {
			[]string{fatal("x"), "waiting: etcd failed to join, next try in 4 s: x"}, observed.Waiting, "failed to join",
		},
	} {
		if got, cause := observed.LastFailure(strings.Join(test.lines, "\n")); got != test.want ||
			!strings.Contains(cause, test.cause) {
			t.Errorf("%s: got %d, %q", name, got, cause)
		}
	}
}

func TestADamagedLogHasNoIdentity(t *testing.T) {
	for _, head := range []string{"", "00", strings.Repeat("00 ", 128), strings.Repeat("ff ", 128),
		"04 00 00 00 00 00 00 84 08"} {
		if cluster, self := walIdentity(head); cluster != 0 || self != 0 {
			t.Errorf("%q belongs to member %s of %s", head, self, cluster)
		}
	}
}
