package leakguard

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// searched is how far into a file secrets are looked for. It bounds the cost of an operating system's image.
const searched = 4 << 20

// shortestValue keeps a value such as "password" from matching every file that mentions one.
const shortestValue = 12

var seedLine = regexp.MustCompile(`\bseed"?: *["']?[A-Za-z0-9+/]{40,}`)

// Ignition configs hold files as data URLs, and Kubernetes's secrets hold PEM in base64.
var (
	dataURL    = regexp.MustCompile(`data:[\w/+=;.-]*,[^\s"]+`)
	encodedPEM = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`)
)

// Content judges text that may have a secret anywhere in it, or in a file that it embeds.
func (g *Guard) Content(text []byte) string {
	// A config may hold a config, and gzip may unpack to any size.
	budget := 4 * searched
	for queue := [][]byte{text}; len(queue) > 0; queue = queue[1:] {
		if what := g.plainContent(queue[0]); what != "" {
			return what
		}
		for _, encoded := range append(dataURL.FindAll(queue[0], -1), encodedPEM.FindAll(queue[0], -1)...) {
			if budget <= 0 {
				break
			}
			stored := decode(string(encoded))
			inner := unpacked(stored)
			if isSnapshot(inner, bytes.NewReader(stored), int64(len(stored))) {
				return aSnapshot
			}
			queue, budget = append(queue, inner), budget-len(inner)
		}
	}
	return ""
}

// decode returns as much as it can read of a data URL, or of plain base64.
func decode(encoded string) []byte {
	kind, payload, isURL := strings.Cut(encoded, ",")
	if !isURL {
		payload = encoded
	} else if unescaped, err := url.PathUnescape(payload); err == nil {
		payload = unescaped
	}
	if isURL && !strings.HasSuffix(kind, ";base64") {
		return []byte(payload)
	}
	data, _ := base64.StdEncoding.DecodeString(payload)
	return data
}

func (g *Guard) plainContent(text []byte) string {
	has := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	if has("PRIVATE KEY-----") && has("cas") && seedLine.Match(text) {
		return "a secrets file"
	}
	for _, s := range g.secrets {
		for _, value := range s.Values {
			if len(value) >= shortestValue && has(value) {
				return s.What
			}
		}
	}
	for _, id := range privateKeys(text) {
		if what := g.keys()[id]; what != "" {
			return what
		}
		if !strings.HasPrefix(id, ssh.KeyAlgoECDSA256) {
			continue
		}
		if g.anyLeafKey != "" {
			return g.anyLeafKey
		}
		g.passed.Store(id, true)
	}
	return ""
}

// beginning is the part of a file that is searched, unpacked if it is in gzip.
func beginning(file *os.File, size int64) []byte {
	start := make([]byte, min(size, searched))
	n, _ := file.ReadAt(start, 0) // what cannot be read cannot get out
	return unpacked(start[:n])
}

func unpacked(start []byte) []byte {
	unpacker, err := gzip.NewReader(bytes.NewReader(start))
	if err != nil {
		return start
	}
	content, _ := io.ReadAll(io.LimitReader(unpacker, searched)) // a large file is cut off
	return content
}

// readRegular is empty for anything but a regular file.
func readRegular(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	return beginning(file, info.Size())
}

const aSnapshot = "a snapshot of etcd's data"

// isSnapshot knows one by bbolt's magic number, and by the SHA-256 that etcd puts after the last page.
// start is the beginning of stored, unpacked.
func isSnapshot(start []byte, stored io.ReaderAt, size int64) bool {
	if len(start) <= 20 || string(start[16:20]) != "\xed\xda\x0c\xed" {
		return false
	}
	var first, last [4]byte
	_, _ = stored.ReadAt(first[:], 0) // what cannot be read cannot get out
	_, _ = stored.ReadAt(last[:], size-4)
	// gzip ends with the low bits of the unpacked size.
	if bytes.HasPrefix(first[:], []byte("\x1f\x8b")) {
		size = int64(binary.LittleEndian.Uint32(last[:]))
	}
	return size%512 == 32
}
