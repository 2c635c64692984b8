package ipxe

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/pin/tftp/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) { netlab.Main(m) }

func TestTheAssetsComeFirstAndTheFirmwaresDriverIsPreferred(t *testing.T) {
	assets := map[string]string{"ipxe/ipxe.efi": "own drivers", "ipxe/snp.efi": "snp", "ipxe/undionly.kpxe": "undi"}
	programs := Find(func(name string) ([]byte, error) {
		if content, ok := assets[name]; ok {
			return []byte(content), nil
		}
		return nil, fs.ErrNotExist
	})
	if got := string(programs[UEFI].Content) + " " + string(programs[BIOS].Content); got != "snp undi" {
		t.Error(got)
	}
}

func TestTFTPGivesTheProgramsAloneWhateverItIsSent(t *testing.T) {
	netlab.Isolated(t)
	content := bytes.Repeat([]byte("iPXE"), 20_000)
	conn, done := must.Get(net.ListenPacket("udp4", "127.0.0.1:0")), make(chan error)
	go func() {
		done <- Programs{BIOS: {Name: "undionly.kpxe", Content: content}}.ServeTFTP(t.Context(), conn, func(string, ...any) {})
	}()
	t.Cleanup(func() { must.Succeed(t, <-done) })

	noise := must.Get(net.Dial("udp4", conn.LocalAddr().String()))
	defer noise.Close()
	random := rand.New(rand.NewPCG(1, 2))
	client := must.Get(tftp.NewClient(conn.LocalAddr().String()))
	client.SetBlockSize(1400)
	for i := range 200 {
		packet := []byte("\x00\x01undionly.kpxe\x00octet\x00blksize\x001468\x00tsize\x000\x00")
		for range random.IntN(4) {
			packet[random.IntN(len(packet))] = []byte{0, 2, 6, '9', 255}[random.IntN(5)]
		}
		must.Get(noise.Write(append(packet[:random.IntN(len(packet)+1)], bytes.Repeat([]byte{'0'}, random.IntN(2)*600)...)))
		// Its answer shows that the socket's buffer has room again.
		if i%20 == 0 {
			if _, err := client.Receive("../../etc/passwd", "octet"); err == nil {
				t.Fatal("another file is served")
			}
		}
	}

	if _, err := client.Send("undionly.kpxe", "octet"); err == nil {
		t.Error("a file is taken")
	}
	for name, want := range map[string][]byte{"/undionly.kpxe": content, "autoexec.ipxe": []byte(retryScript)} {
		var got bytes.Buffer
		must.Get(must.Get(client.Receive(name, "octet")).WriteTo(&got))
		if !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%s has %d bytes", name, got.Len())
		}
	}
}
