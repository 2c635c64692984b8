package render

import (
	"encoding/json"
	"slices"

	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/render/monitoring"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// kubernetesFiles are those that belong to no one client.
func (r *Renderer) kubernetesFiles() ([]File, error) {
	files := []File{yamlFile("kubernetes/proxy.yaml", "What `--via kube` forwards to.",
		kube.NewProxy(r.cluster, r.gatewayImage(), r.gatewayCommand))}
	if !r.hasService() {
		return files, nil
	}
	service, slice, err := kube.NewService(r.cluster)
	return append(files, yamlFile("kubernetes/service.yaml", "The members, for clients with `connect: service`.",
		service, slice)), err
}

func kubernetesClientFiles(client kube.Client) []File {
	dir := "kubernetes/" + client.Name + "/"
	secret := yamlFile(dir+"secret.yaml", "Holds a private key. Apply it in the namespace of the pods that use it.",
		client.Secret())
	secret.Secret = true
	needs := " Copy clients/" + client.Name + "/ to "
	return []File{
		secret,
		publicFile(dir+"kube-apiserver.flags", client.APIServerFlags()),
		yamlFile(dir+"kubeadm.yaml", "For your ClusterConfiguration."+needs+kube.PKIDir+"/.", client.Kubeadm()),
		yamlFile(dir+"k3s.yaml", "For /etc/rancher/k3s/config.yaml.d/."+needs+kube.K3sDir+"/.", client.K3s()),
	}
}

func (r *Renderer) hasService() bool {
	return slices.ContainsFunc(r.cluster.Clients, func(c spec.Client) bool { return c.Connect == spec.ConnectService })
}

func (r *Renderer) prometheusFiles() []File {
	c := r.cluster
	if !monitoring.IsWanted(c) {
		return nil
	}
	dashboard, _ := json.MarshalIndent(monitoring.NewDashboard(c), "", "  ") // the models are ours, and the tests read the result
	return []File{
		yamlFile("prometheus.yaml", "For Prometheus's scrape_config_files.", monitoring.NewConfig(c, r.outsideAddress)),
		yamlFile("prometheus-rules.yaml", "For Prometheus's rule_files.", monitoring.NewRules(c)),
		publicFile("grafana-dashboard.json", append(dashboard, '\n')),
	}
}
