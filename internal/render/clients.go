package render

import (
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Endpoints are the URLs that the client dials.
func (r *Renderer) Endpoints(client spec.Client) []string {
	switch c := r.cluster; client.Connect {
	case spec.ConnectLocal:
		return []string{spec.URL("127.0.0.1", c.Etcd.ClientPort)}
	case spec.ConnectGateway:
		return []string{spec.URL("127.0.0.1", gatewayPort)}
	case spec.ConnectService:
		return []string{spec.URL(kube.ServiceHost(c), c.Etcd.ClientPort)}
	default:
		return c.Endpoints()
	}
}

func (r *Renderer) clientFiles(client spec.Client) ([]File, error) {
	pair, err := r.secrets.IssueClient(client)
	if err != nil {
		return nil, err
	}
	dir, endpoints := "clients/"+client.Name+"/", r.Endpoints(client)
	bundle := r.secrets.ClientBundle()
	login, password := "", ""
	if client.Auth == spec.AuthPassword {
		login, password = fmt.Sprintf(etcdctlLogin, client.Name), r.secrets.Password(client.Name)
	} else if r.cluster.HasPasswords() {
		// Or etcdctl would log in as the client whose file the shell has read before.
		login = "unset ETCDCTL_USER\n"
	}
	files := []File{
		publicFile(dir+"ca.crt", bundle),
		publicFile(dir+"client.crt", pair.Cert),
		secretFile(dir+"client.key", pair.Key),
		publicFile(dir+"etcdctl.env", fmt.Appendf(nil, etcdctlEnv, strings.Join(endpoints, ","), login)),
	}
	if password != "" {
		files = append(files, secretFile(dir+"password", password))
	}
	if client.Connect == spec.ConnectGateway {
		snippet, err := r.gatewaySnippet()
		if err != nil {
			return nil, err
		}
		files = append(files, publicFile(dir+"gateway.bu", snippet))
	}
	return append(files, kubernetesClientFiles(kube.Client{Cluster: r.cluster.Name, Name: client.Name,
		Endpoints: endpoints, CA: bundle, Pair: pair, Password: password, Limited: client.HasLimits()})...), nil
}

// etcdctlEnv finds its own directory when it is sourced, so that it can be moved.
const etcdctlEnv = `# Source this file, from any directory, and etcdctl reaches the cluster.
if [ -n "${BASH_SOURCE-}" ]; then
	_etcd_dir=$BASH_SOURCE
elif [ -n "${ZSH_VERSION-}" ]; then
	eval '_etcd_dir=${(%%):-%%x}'
else
	# A plain sh does not tell which file it is reading, but it holds it open.
	read -r _etcd_dir _ </proc/self/stat
	_etcd_dir=$(readlink /proc/"$_etcd_dir"/fd/* | grep '/etcdctl\.env$' | tail -n 1)
fi
_etcd_dir=$(CDPATH='' cd -- "$(dirname -- "$_etcd_dir")" >/dev/null && pwd)
export ETCDCTL_ENDPOINTS='%s'
export ETCDCTL_CACERT="$_etcd_dir/ca.crt"
export ETCDCTL_CERT="$_etcd_dir/client.crt"
export ETCDCTL_KEY="$_etcd_dir/client.key"
%sunset _etcd_dir
`

const etcdctlLogin = `ETCDCTL_USER="%s:$(cat "$_etcd_dir/password")"
export ETCDCTL_USER
`
