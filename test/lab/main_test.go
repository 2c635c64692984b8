//go:build lab

package lab

import (
	"log"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		log.Fatal(err)
	}
	netlab.Main(m)
}
