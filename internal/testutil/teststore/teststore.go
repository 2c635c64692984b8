//go:build linux

// Package teststore runs an S3-compatible store for one test, on the loopback of the isolated test process.
package teststore

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// Bucket is there from the start.
const Bucket = "backups"

const diskSize = "size=8g"

// Keys open the store. The secret has characters that a shell or an INI file could take for its own.
var Keys = awsprofile.Credentials{AccessKey: "test-access", SecretKey: `s3cr3t/+#;$(x)'\`}

// A Server is a store with TLS, on a file system in memory.
type Server struct {
	// CA is its own certificate, in PEM.
	CA string

	t            testing.TB
	address, dir string
	client       *minio.Client
	// certs has public.crt and private.key.
	certs string

	mu   sync.Mutex
	down bool
	// front is the address that clients get: the store's own, or its proxy's.
	front       string
	connections []net.Conn
}

// Start is [Program.Start] for MinIO.
func Start(t testing.TB, names ...string) *Server {
	t.Helper()
	return MinIO.Start(t, names...)
}

// Start returns once the bucket takes objects. The certificate is also for the names, such as "IP:192.0.2.1".
func (p Program) Start(t testing.TB, names ...string) *Server {
	t.Helper()
	netlab.Isolated(t)
	netlab.Need(t, string(p), "openssl")
	s := &Server{t: t, dir: t.TempDir(), address: freeAddress(), certs: t.TempDir()}
	s.front = s.address
	must.Succeed(t, syscall.Mount("tmpfs", s.dir, "tmpfs", 0, diskSize))
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(s.dir, syscall.MNT_DETACH)) })

	extension := "subjectAltName=" + strings.Join(append(names, "IP:127.0.0.1"), ",")
	certs := s.certs
	pair := testca.Make(t, certs, "store", testca.Request{Key: testca.PKCS1, Extensions: []string{extension}})
	s.CA = string(testca.Read(t, pair.Cert))
	must.Succeed(t, os.Rename(pair.Cert, filepath.Join(certs, "public.crt")),
		os.Rename(pair.Key, filepath.Join(certs, "private.key")))

	server := s.minio()
	if p == SeaweedFS {
		server = s.seaweedFS()
	}
	server.Dir, server.Env = certs, append(server.Env, "HOME="+certs, "PATH="+os.Getenv("PATH"))
	must.Succeed(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.CA))
	s.client = must.Get(minio.New(s.address, &minio.Options{
		Creds: credentials.NewStaticV4(Keys.AccessKey, Keys.SecretKey, ""), Secure: true, MaxRetries: 1,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true},
	}))
	netlab.Eventually(t, 3*time.Minute, string(p), func() error {
		return s.client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{})
	})
	netlab.Eventually(t, 3*time.Minute, "a first object", s.probe)
	s.Remove("probe")
	return s
}

func (s *Server) probe() error {
	_, err := s.client.PutObject(context.Background(), Bucket, "probe", bytes.NewReader([]byte{0}), 1, minio.PutObjectOptions{})
	return err
}

// A port that the kernel chose could be chosen again before the store has opened it. These are below its
// range, in the tests' own network namespace. They begin anywhere, since SeaweedFS names files in /tmp after them.
var (
	firstPort = 10_000 + rand.Int32N(20_000)
	usedPorts atomic.Int32
)

func freeAddress() string { return fmt.Sprint("127.0.0.1:", firstPort+usedPorts.Add(1)) }

// Endpoint is where the test process reaches it.
func (s *Server) Endpoint() string { return "https://" + s.front }

// Serve makes the store reachable at a listener, which may be in another namespace.
func (s *Server) Serve(listener net.Listener) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(conn)
		}
	}()
}

func (s *Server) forward(conn net.Conn) {
	defer conn.Close()
	s.mu.Lock()
	down, front := s.down, s.front
	s.connections = append(s.connections, conn)
	s.mu.Unlock()
	if down {
		return
	}
	upstream, err := net.Dial("tcp", front)
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, conn) // either end has gone
	}()
	_, _ = io.Copy(conn, upstream)
}

// SetDown cuts all connections through [Server.Serve], and takes no new ones while down.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.connections {
		_ = conn.Close() // most are closed already
	}
	s.down, s.connections = down, nil
}

// SetFull shrinks its disk to what is in use, or gives the room back.
func (s *Server) SetFull(full bool) {
	s.t.Helper()
	// Again and again, since an upload may come in between.
	netlab.Eventually(s.t, time.Minute, "MinIO to see its disk", func() error {
		var disk syscall.Statfs_t
		must.Succeed(s.t, syscall.Statfs(s.dir, &disk))
		size := diskSize
		if full {
			size = fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree)
		}
		if err := syscall.Mount("", s.dir, "", syscall.MS_REMOUNT, size); err != nil {
			return err
		}
		err := s.probe()
		switch {
		case !full:
			return err
		case err == nil:
			return errors.New("it still takes writes")
		}
		return nil
	})
	if !full {
		s.Remove("probe")
	}
}

// List gives the keys of all objects, in order.
func (s *Server) List() (keys []string) {
	s.t.Helper()
	for object := range s.client.ListObjects(context.Background(), Bucket, minio.ListObjectsOptions{Recursive: true}) {
		must.Succeed(s.t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

// Get reads an object.
func (s *Server) Get(key string) []byte {
	s.t.Helper()
	object := must.Get(s.client.GetObject(context.Background(), Bucket, key, minio.GetObjectOptions{}))
	defer object.Close()
	content, err := io.ReadAll(object)
	must.Succeed(s.t, err)
	return content
}

// Put writes an object.
func (s *Server) Put(key string, content []byte) {
	s.t.Helper()
	_, err := s.client.PutObject(context.Background(), Bucket, key, bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{})
	must.Succeed(s.t, err)
}

// Remove deletes an object.
func (s *Server) Remove(key string) {
	s.t.Helper()
	must.Succeed(s.t, s.client.RemoveObject(context.Background(), Bucket, key, minio.RemoveObjectOptions{}))
}
