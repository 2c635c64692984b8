// Package netlab gives tests networks of their own, with no route out.
//
// A package's TestMain calls [Main]. Its tests then make machines with [New]
// and wire them together. Nothing is registered on the host, so tests can run
// in parallel with the same names and addresses, and a crash leaves nothing
// behind. Root is not needed where the kernel allows user namespaces; the tests
// then run as a root that cannot become any other user.
package netlab

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// notIsolated says why tests cannot have namespaces, and is empty when they can.
var notIsolated = "the package's TestMain does not call netlab.Main"

// Isolated ends the test as [Unavailable] does unless [Main] has cut the process
// off from the host's network. Under -short it always skips the test.
func Isolated(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short creates no namespaces")
	}
	if notIsolated != "" {
		Unavailable(t, "needs network namespaces: "+notIsolated)
	}
}

// Unavailable skips a test that this machine cannot run. Where CI is set it
// fails the test, since a skip there would hide that nothing was checked.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need ends the test as [Unavailable] does unless every program is installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Unavailable(t, "needs "+program+", which is not installed")
		}
	}
}

// NeedLinux is [Need] for a test that runs a script written for Linux. Other systems
// have programs of the same names with other flags, and macOS has bash 3.2.
func NeedLinux(t testing.TB, programs ...string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		Unavailable(t, "needs the bash and the basic programs of Linux")
	}
	Need(t, programs...)
}

// An ordinary user's PATH often lacks the directories of ip, nft and dnsmasq.
func init() {
	if err := os.Setenv("PATH",
		os.Getenv("PATH")+string(os.PathListSeparator)+"/usr/local/sbin:/usr/sbin:/sbin"); err != nil {
		panic(err)
	}
}

// Eventually calls check until it returns nil, and fails the test with the last
// error if that takes longer than limit. The limit only ends a test that has
// failed anyway, so make it generous.
func Eventually(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}
