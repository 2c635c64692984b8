//go:build linux

package teststore

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A Program is a store's server. Neither reports to its makers, and the test's namespace has no way out.
type Program string

// The programs.
const (
	MinIO     Program = "minio"
	SeaweedFS Program = "weed"
)

// Domain is the name under which MinIO also takes BUCKET.Domain.
const Domain = "objects.test"

func (s *Server) minio() *exec.Cmd {
	server := exec.Command(string(MinIO), "server", "--quiet", "--address", s.address, "--certs-dir", s.certs, s.dir+"/data")
	server.Env = []string{
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on", "MINIO_DOMAIN=" + Domain,
		"MINIO_ROOT_USER=" + Keys.AccessKey, "MINIO_ROOT_PASSWORD=" + Keys.SecretKey,
	}
	return server
}

func (s *Server) seaweedFS() *exec.Cmd {
	port := func(address string) string { _, port, _ := net.SplitHostPort(address); return port }
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %s}]}]}`, Keys.AccessKey, must.Get(json.Marshal(Keys.SecretKey)))
	must.Succeed(s.t, os.WriteFile(s.certs+"/s3.json", []byte(identities), 0o600))
	args := []string{
		"-logtostderr", "server", "-master.telemetry=false", "-ip=127.0.0.1", "-dir=" + s.dir,
		"-master.volumeSizeLimitMB=256", "-volume.max=30", "-filer.localSocket=" + s.dir + "/filer.sock",
		"-s3", "-s3.port=" + port(s.address), "-s3.port.iceberg=0", "-s3.config=s3.json",
		"-s3.cert.file=public.crt", "-s3.key.file=private.key", "-s3.localSocket=" + s.dir + "/s3.sock",
	}
	for _, flag := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc",
	} {
		number := port(freeAddress())
		args = append(args, "-"+flag+"="+number)
		// No flag moves these sockets.
		if part, isGRPC := strings.CutSuffix(flag, ".port.grpc"); isGRPC {
			s.t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + part + "-grpc-" + number + ".sock") })
		}
	}
	return exec.Command(string(SeaweedFS), args...)
}
