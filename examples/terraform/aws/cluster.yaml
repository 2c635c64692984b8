# Run `etcdgen render cluster.yaml` once before the first plan, to make the CA.
# The members' keys stay out of the state and of user-data: after `terraform apply`,
# `etcdgen apply cluster.yaml --wait 10m` delivers them, and starts the cluster.
name: aws
domain: etcd.example.internal
platform: aws
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
etcd:
  version: 3.6.17
members:
  - name: etcd-1
  - name: etcd-2
  - name: etcd-3
clients:
  - name: kube-apiserver
