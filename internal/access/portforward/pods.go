package portforward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A proxy is a port of a pod that leads to one member.
type proxy struct {
	member, pod string
	port        int
}

type pod struct {
	Metadata struct{ Name, DeletionTimestamp string }
	Spec     struct {
		Containers []struct {
			Name  string
			Ports []struct{ ContainerPort int }
		}
	}
	Status struct {
		Conditions        []podCondition
		ContainerStatuses []containerStatus
	}
}

type podCondition struct{ Type, Status string }

type containerStatus struct {
	Name  string
	Ready bool
}

// findProxies takes ports from the pods and not from the file, since the
// DaemonSet may be older than the file's list of members.
func findProxies(ctx context.Context, c *spec.Cluster) ([]proxy, error) {
	cmd, failure := kubectl(ctx, "get", "pods", "--selector="+kube.ProxySelector(c), "--output=json")
	text, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, problem.New("--via kube needs kubectl, which is not in PATH",
			"install it, or choose another route with --via")
	}
	if err != nil {
		return nil, problem.New(failure(err).Error(), "check KUBECONFIG, and that you may list pods in "+kube.Namespace)
	}
	var list struct{ Items []pod }
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("kubectl get: its list of pods cannot be read: %w", err)
	}
	// A pod is not ready while one member's name does not resolve, and still leads to
	// the others. It comes last, since its node may also be lost.
	var ready, doubtful []proxy
	for _, p := range list.Items {
		into := &doubtful
		if p.Metadata.DeletionTimestamp == "" && slices.Contains(p.Status.Conditions, podCondition{"Ready", "True"}) {
			into = &ready
		}
		for _, container := range p.Spec.Containers {
			if len(container.Ports) > 0 &&
				slices.Contains(p.Status.ContainerStatuses, containerStatus{container.Name, true}) {
				*into = append(*into, proxy{container.Name, p.Metadata.Name, container.Ports[0].ContainerPort})
			}
		}
	}
	proxies := slices.Concat(ready, doubtful)
	if len(proxies) == 0 {
		return nil, problem.New(fmt.Sprintf("no proxy pod of %s is ready in %s, of %d found",
			c.Name, kube.Namespace, len(list.Items)),
			"apply the rendered kubernetes/proxy.yaml with kubectl, and check that its pods start")
	}
	return proxies, nil
}
