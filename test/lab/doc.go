// Package lab boots what etcdgen renders in QEMU guests, on real Ignition,
// systemd, podman or docker, and etcd. It holds only tests and their harness,
// behind the build tag "lab". See CONTRIBUTING.md.
package lab
