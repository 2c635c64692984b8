//go:build linux

package kube_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

func (k kubernetes) addNode(name, role, effect string) {
	k.Operator.WriteFile("/mnt/node.yaml", fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: %s, labels: {kubernetes.io/os: linux, node-role.kubernetes.io/%s: "true"}}
spec: {taints: [{key: node-role.kubernetes.io/%[2]s, effect: %s}]}
status:
  addresses: [{type: InternalIP, address: %s}]
  daemonEndpoints: {kubeletEndpoint: {Port: %d}}
`, name, role, effect, k.Operator.IP, kubeletPort), 0o644)
	k.kubectl("create", "--filename=/mnt/node.yaml")
}

// placeProxy has the real controller make the DaemonSet's pods, binds them as the
// scheduler would, and returns their names.
func (k kubernetes) placeProxy(t *testing.T) (pods []string) {
	k.addNode("store", "etcd", "NoExecute")
	k.addNode("control", "control-plane", "NoSchedule")
	k.addNode("worker", "worker", "PreferNoSchedule")
	background(t, k.Operator, "kube-controller-manager", "--kubeconfig=/root/.kube/config",
		"--controllers=daemonset-controller", "--leader-elect=false", "--secure-port=0")
	k.Eventually("the controller to make the pods", func() error {
		if count := k.kubectl("get", "daemonset", "etcd-1e3-proxy",
			"--output=jsonpath={.status.currentNumberScheduled}/{.status.desiredNumberScheduled}"); count != "2/2" {
			return fmt.Errorf("it has made %s", count)
		}
		return nil
	})
	var nodes []string
	for line := range strings.Lines(k.kubectl("get", "pods",
		`--output=jsonpath={range .items[*]}{.metadata.name} {..matchFields[0].values[0]}{"\n"}{end}`)) {
		pod, node := strings.Fields(line)[0], strings.Fields(line)[1]
		pods, nodes = append(pods, pod), append(nodes, node)
		k.Operator.WriteFile("/mnt/binding.yaml",
			fmt.Sprintf("apiVersion: v1\nkind: Binding\nmetadata: {name: %s}\ntarget: {name: %s}\n", pod, node), 0o644)
		k.kubectl("create", "--filename=/mnt/binding.yaml")
	}
	if slices.Sort(nodes); !slices.Equal(nodes, []string{"control", "store"}) {
		t.Fatalf("the proxy runs on %v", nodes)
	}
	return pods
}

// runProxy runs the containers' own commands.
func (k kubernetes) runProxy(t *testing.T, pods []string) {
	var pod struct {
		Spec struct{ Containers []struct{ Command []string } }
	}
	must.Succeed(t, json.Unmarshal([]byte(k.kubectl("get", "pod", pods[0], "--output=json")), &pod))
	k.Operator.MustRun("ln", "-s", testbed.Program("etcd", "3.6"), "/usr/local/bin/etcd")
	for _, container := range pod.Spec.Containers {
		background(t, k.Operator, container.Command[0], container.Command[1:]...)
	}
}

// report says, as a kubelet would, which of the pods' containers run.
func (k kubernetes) report(pods []string, containers ...string) {
	var statuses []string
	for _, name := range containers {
		statuses = append(statuses, fmt.Sprintf(`{"name": %q, "ready": true}`, name))
	}
	ready := map[bool]string{true: "True", false: "False"}[len(containers) == len(k.Cluster.Members)]
	for _, pod := range pods {
		k.kubectl("patch", "pod", pod, "--subresource=status", "--type=merge", fmt.Sprintf(
			`--patch={"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}], "containerStatuses": [%s]}}`, ready, strings.Join(statuses, ",")))
	}
}

// The outsider has neither a route nor DNS for the members: only the API server.
func (k kubernetes) viaKube(t *testing.T) {
	outsider := k.Outsider()
	status := []string{"status", "cluster.yaml", "--via", "kube", "--json"}
	wantFailure := func(m *testbed.Machine, want string, command ...string) {
		t.Helper()
		if result := m.Run(command[0], command[1:]...); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Fatalf("%v gave %+v, want %q", command, result, want)
		}
	}
	pods := k.placeProxy(t)
	wantFailure(outsider, "no proxy pod of 1e3 is ready in kube-system, of 2 found",
		append([]string{"etcdgen"}, status...)...)
	wantFailure(outsider, "needs kubectl", append([]string{"env", "PATH=" + layout.Bin, "etcdgen"}, status...)...)
	outsider.WriteFile("/mnt/stale",
		strings.Replace(outsider.ReadFile("/root/.kube/config"), "token: test", "token: stale", 1), 0o600)
	wantFailure(outsider, "You must be logged in",
		append([]string{"env", "KUBECONFIG=/mnt/stale", "etcdgen"}, status...)...)

	wantStates := func(what string, want ...string) {
		t.Helper()
		k.Eventually(what, func() error {
			result := outsider.Run("etcdgen", status...)
			type member struct{ State string }
			var report struct{ Members []member }
			if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
				return fmt.Errorf("%w: %+v", err, result)
			}
			if !slices.EqualFunc(report.Members, want, func(m member, state string) bool { return m.State == state }) {
				return fmt.Errorf("%+v", result)
			}
			return nil
		})
	}
	k.runProxy(t, pods)
	k.report(pods, "etcd-1", "no", "3")
	k.Eventually("a kubelet's refusal not to pass for etcd's", func() error {
		said := outsider.Run("etcdgen", status...).Stdout
		if strings.Contains(said, "etcd is not listening") {
			return errors.New(said)
		}
		return testbed.Lacks(said, "kubectl port-forward", fmt.Sprint(kubeletPort))
	})
	stand := k.startKubelet(t)
	k.report(pods, "etcd-1", "no")
	wantStates("pods with one container down to lead to the others", "voter", "voter", "unhealthy")
	k.report(pods, "etcd-1", "no", "3")
	wantStates("a healthy cluster", "voter", "voter", "voter")

	outsider.Hook("etcdctl", "exec "+testbed.Program("etcdctl", "3.6")+` "$@"`)
	k.Eventually("etcdctl to reach each member",
		succeeds(outsider, "etcdgen", "etcdctl", "--via", "kube", "--", "endpoint", "health", "--cluster"))

	stand.lostPod.Store(&pods[0])
	k.Eventually("a backup through the second pod",
		succeeds(outsider, "etcdgen", "backup", "cluster.yaml", "--via", "kube", "--to", "/mnt/backup.db"))
	if !strings.Contains(outsider.ReadFile("/mnt/backup.db"), "/registry/configmaps/kube-system/greeting") {
		t.Error("the backup lacks the API server's object")
	}

	// Each member's restart breaks a forwarded connection. Files still travel by ssh.
	rotate := []string{"certs", "rotate", "cluster.yaml", "--via", "kube", "--yes"}
	k.Eventually("the first step of a rotation", succeeds(outsider, "etcdgen", rotate...))
	k.Operator.MustRun("etcdgen", "apply", "cluster.yaml", "--via", "kube", "--yes")
	k.Eventually("the second step", succeeds(outsider, "etcdgen", rotate...))

	k.Machine("no").MustRun("systemctl", "stop", "etcd-member")
	wantStates("the stopped member to be told from the others", "voter", "unhealthy", "voter")
	if left := outsider.MustRun("ss", "--no-header", "--listening", "--tcp", "src", "127.0.0.1"); left != "" {
		t.Errorf("a kubectl outlived etcdgen:\n%s", left)
	}

	inPod := k.Operator.Run("env", "KUBERNETES_SERVICE_HOST="+k.Operator.PublicIP.String(), "etcdgen",
		"status", "cluster.yaml")
	if !strings.Contains(inPod.Stderr, "via direct: this is a Kubernetes pod") || !strings.Contains(inPod.Stdout, "voter") {
		t.Errorf("in a pod: %+v", inPod)
	}
}
