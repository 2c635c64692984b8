package kube

import (
	"fmt"

	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	proxyName = "etcd-proxy"
	// firstProxyPort follows the port of etcd's gateway.
	firstProxyPort = 23791
	nobody         = 65534
)

// ProxySelector finds the pods of the cluster's proxy.
func ProxySelector(c *spec.Cluster) string {
	return fmt.Sprintf("%s=%s,%s=%s", nameLabel, proxyName, instanceLabel, c.Name)
}

// A DaemonSet is an apps/v1 DaemonSet.
type DaemonSet struct {
	typeMeta `yaml:",inline"`
	Metadata metadata `yaml:"metadata"`
	Spec     struct {
		Selector struct {
			MatchLabels map[string]string `yaml:"matchLabels"`
		} `yaml:"selector"`
		Template struct {
			Metadata metadata `yaml:"metadata"`
			Spec     podSpec  `yaml:"spec"`
		} `yaml:"template"`
	} `yaml:"spec"`
}

type podSpec struct {
	NodeSelector map[string]string `yaml:"nodeSelector"`
	Affinity     struct {
		NodeAffinity struct {
			Required struct {
				Terms []nodeTerm `yaml:"nodeSelectorTerms"`
			} `yaml:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `yaml:"nodeAffinity"`
	} `yaml:"affinity"`
	Tolerations     []requirement `yaml:"tolerations"`
	DNSPolicy       string        `yaml:"dnsPolicy"`
	AutomountToken  bool          `yaml:"automountServiceAccountToken"`
	ServiceLinks    bool          `yaml:"enableServiceLinks"`
	SecurityContext podSecurity   `yaml:"securityContext"`
	Containers      []container   `yaml:"containers"`
}

type nodeTerm struct {
	MatchExpressions []requirement `yaml:"matchExpressions"`
}

type requirement struct {
	Key      string `yaml:"key"`
	Operator string `yaml:"operator"`
}

type podSecurity struct {
	RunAsNonRoot   bool `yaml:"runAsNonRoot"`
	RunAsUser      int  `yaml:"runAsUser"`
	RunAsGroup     int  `yaml:"runAsGroup"`
	SeccompProfile struct {
		Type string `yaml:"type"`
	} `yaml:"seccompProfile"`
}

type container struct {
	Name      string          `yaml:"name"`
	Image     string          `yaml:"image"`
	Command   []string        `yaml:"command"`
	Ports     []containerPort `yaml:"ports"`
	Resources struct {
		Requests map[string]string `yaml:"requests"`
	} `yaml:"resources"`
	SecurityContext struct {
		ReadOnlyRootFilesystem   bool `yaml:"readOnlyRootFilesystem"`
		AllowPrivilegeEscalation bool `yaml:"allowPrivilegeEscalation"`
		Capabilities             struct {
			Drop []string `yaml:"drop"`
		} `yaml:"capabilities"`
	} `yaml:"securityContext"`
}

type containerPort struct {
	ContainerPort int `yaml:"containerPort"`
}

// NewProxy gives `kubectl port-forward` a pod to forward to. Each member has a
// container of its name, which passes bytes from the pod's loopback to that
// member alone; gateway gives its command.
func NewProxy(c *spec.Cluster, image string, gateway func(port int, to ...spec.Member) []string) DaemonSet {
	pod := podSpec{
		NodeSelector: map[string]string{"kubernetes.io/os": "linux"},
		// The node's own resolver knows the members, and works while Kubernetes' does not.
		DNSPolicy: "Default",
		// Links would give a Service named etcd-... variables that etcd takes for its own.
		ServiceLinks:    false,
		SecurityContext: podSecurity{RunAsNonRoot: true, RunAsUser: nobody, RunAsGroup: nobody},
	}
	pod.SecurityContext.SeccompProfile.Type = "RuntimeDefault"
	// A nodeSelector would demand both roles; terms are alternatives.
	terms := &pod.Affinity.NodeAffinity.Required.Terms
	for _, role := range []string{"etcd", "control-plane"} {
		hasRole := requirement{"node-role.kubernetes.io/" + role, "Exists"}
		*terms = append(*terms, nodeTerm{[]requirement{hasRole}})
		pod.Tolerations = append(pod.Tolerations, hasRole)
	}
	for i, m := range c.Members {
		port := firstProxyPort + i
		proxy := container{Name: m.Name, Image: image, Command: gateway(port, m), Ports: []containerPort{{port}}}
		proxy.Resources.Requests = map[string]string{"cpu": "1m", "memory": "16Mi"}
		proxy.SecurityContext.ReadOnlyRootFilesystem = true
		proxy.SecurityContext.Capabilities.Drop = []string{"ALL"}
		pod.Containers = append(pod.Containers, proxy)
	}

	own := labels(proxyName, c.Name)
	set := DaemonSet{
		typeMeta: typeMeta{"apps/v1", "DaemonSet"}, Metadata: metadata{objectName(c.Name, "proxy"), Namespace, own},
	}
	set.Spec.Selector.MatchLabels = own
	set.Spec.Template.Metadata.Labels = own
	set.Spec.Template.Spec = pod
	return set
}
