// Package kube describes a cluster to Kubernetes: as manifests, and as the
// settings of the programs that keep Kubernetes' own state in it.
//
// Its types have only the fields that etcdgen writes. The tests have a real
// kube-apiserver read them strictly.
package kube

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Namespace holds the Service and the proxy.
const Namespace = "kube-system"

// maxLabel is the longest name that a Service, or a label's value, may have.
const maxLabel = 63

type typeMeta struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

type metadata struct {
	Name      string            `yaml:"name,omitempty"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels"`
}

const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
)

func labels(name, cluster string) map[string]string {
	return map[string]string{nameLabel: name, instanceLabel: cluster}
}

// objectName starts with a letter, as a Service's must. One that is too long
// ends in a hash, so that two never become the same.
func objectName(parts ...string) string {
	name := "etcd-" + strings.Join(parts, "-")
	if len(name) <= maxLabel {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:maxLabel-9], sum[:4])
}
