# The store of a Kubernetes cluster, with one client of each kind.
name: kubernetes
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: 10.20.0.0/24
etcd:
  version: 3.6.17
  metricsPort: 2381 # adds prometheus.yaml
members:
  - {name: etcd-1, ip: 10.20.0.11}
  - {name: etcd-2, ip: 10.20.0.12}
  - {name: etcd-3, ip: 10.20.0.13}
clients:
  - {name: kube-apiserver, connect: network}
  - {name: cilium, connect: service}
  - {name: locks, connect: gateway}
  - {name: cron, connect: local}
