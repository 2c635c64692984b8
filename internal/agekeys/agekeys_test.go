package agekeys

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/plugin"
	"filippo.io/age/tag"
	"filippo.io/nistec"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheClusterFileTakesJustThePluginRecipientsThatAgeTakes(t *testing.T) {
	good := plugin.EncodeRecipient("yubikey", bytes.Repeat([]byte{7}, 33))
	if !target.IsRecipient(good) || !target.NeedsPlugin(good) {
		t.Fatalf("%s is refused", good)
	}
	native := must.Get(age.GenerateX25519Identity()).Recipient().String()
	for _, text := range []string{good, native} {
		for i := range len(text) {
			for _, typo := range []string{"", "1", "q", "l", "/"} {
				mistyped := text[:i] + typo + text[i+1:]
				_, _, err := plugin.ParseRecipient(mistyped)
				if want := err == nil || mistyped == native; target.IsRecipient(mistyped) != want {
					t.Errorf("%s: want %v", mistyped, want)
				}
			}
		}
	}
}

func TestATaggedRecipientNeedsNoPlugin(t *testing.T) {
	point := must.Get(nistec.NewP256Point().SetBytes(must.Get(ecdh.P256().GenerateKey(rand.Reader)).PublicKey().Bytes()))
	text := must.Get(tag.NewClassicRecipient(point.BytesCompressed())).String()
	t.Setenv("PATH", "")
	var out strings.Builder
	if _, err := age.Encrypt(&out, must.Get(Programs{}.Recipient(text))); err != nil || !target.IsRecipient(text) || target.NeedsPlugin(text) {
		t.Errorf("%s: %v", text, err)
	}
}
