package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// kubernetesFiles are the files for consumers that belong to no one client.
func (r *Renderer) kubernetesFiles() ([]File, error) {
	files := append(r.prometheusFiles(), yamlFile("kubernetes/proxy.yaml", "What `--via kube` forwards to.",
		kube.NewProxy(r.cluster, r.gatewayImage(), r.gatewayCommand)))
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
		{Path: dir + "kube-apiserver.flags", Data: client.APIServerFlags()},
		yamlFile(dir+"kubeadm.yaml", "For your ClusterConfiguration."+needs+kube.PKIDir+"/.", client.Kubeadm()),
		yamlFile(dir+"k3s.yaml", "For /etc/rancher/k3s/config.yaml.d/."+needs+kube.K3sDir+"/.", client.K3s()),
	}
}

func (r *Renderer) hasService() bool {
	return slices.ContainsFunc(r.cluster.Clients, func(c spec.Client) bool { return c.Connect == spec.ConnectService })
}

func (r *Renderer) serviceNames() []string {
	if !r.hasService() {
		return nil
	}
	return kube.ServiceNames(r.cluster)
}
