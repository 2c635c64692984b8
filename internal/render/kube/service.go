package kube

import (
	"fmt"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// ServiceHost is the Service's name in every namespace, whatever the Kubernetes
// cluster's DNS domain is.
func ServiceHost(c *spec.Cluster) string { return objectName(c.Name) + "." + Namespace + ".svc" }

// ServiceNames is every name by which a pod may dial the Service.
func ServiceNames(c *spec.Cluster) []string {
	name := objectName(c.Name)
	return []string{name, name + "." + Namespace, ServiceHost(c), ServiceHost(c) + ".cluster.local"}
}

// A Service is a v1 Service without a selector.
type Service struct {
	typeMeta `yaml:",inline"`
	Metadata metadata    `yaml:"metadata"`
	Spec     serviceSpec `yaml:"spec"`
}

type serviceSpec struct {
	IPFamilies []string `yaml:"ipFamilies"`
	Ports      []port   `yaml:"ports"`
}

type port struct {
	Name string `yaml:"name"`
	Port int    `yaml:"port"`
}

// An EndpointSlice is a discovery.k8s.io/v1 EndpointSlice.
type EndpointSlice struct {
	typeMeta    `yaml:",inline"`
	Metadata    metadata   `yaml:"metadata"`
	AddressType string     `yaml:"addressType"`
	Ports       []port     `yaml:"ports"`
	Endpoints   []endpoint `yaml:"endpoints"`
}

type endpoint struct {
	Hostname   string     `yaml:"hostname"`
	Addresses  []string   `yaml:"addresses"`
	Conditions conditions `yaml:"conditions"`
}

type conditions struct {
	Ready bool `yaml:"ready"`
}

// NewService leads to the members. Each needs an ip, since kube-proxy ignores
// an endpoint that is a name.
func NewService(c *spec.Cluster) (Service, EndpointSlice, error) {
	family := "IPv4"
	if c.IPv6() {
		family = "IPv6"
	}
	name, ports := objectName(c.Name), []port{{"client", c.Etcd.ClientPort}}
	service := Service{
		typeMeta{"v1", "Service"}, metadata{name, Namespace, labels("etcd", c.Name)}, serviceSpec{[]string{family}, ports},
	}
	slice := EndpointSlice{
		typeMeta:    typeMeta{"discovery.k8s.io/v1", "EndpointSlice"},
		Metadata:    metadata{name, Namespace, labels("etcd", c.Name)},
		AddressType: family, Ports: ports,
	}
	slice.Metadata.Labels["kubernetes.io/service-name"] = name
	slice.Metadata.Labels["endpointslice.kubernetes.io/managed-by"] = "etcdgen"

	var problems problem.List
	for i, m := range c.Members {
		if c.LacksAddress(m) {
			continue
		}
		if !m.Address().IsValid() {
			problems.Add(c.Problem(fmt.Sprintf("members[%d].ip", i),
				"is required with connect: service, since an EndpointSlice holds addresses",
				"add the member's private address, or let the client connect by network"))
		}
		slice.Endpoints = append(slice.Endpoints,
			endpoint{m.Name, []string{m.Address().String()}, conditions{Ready: true}})
	}
	return service, slice, problems.Err()
}
