# Three members in a Vultr VPC. Each asks the metadata service for its VPC
# address and sets it up, since Vultr gives that interface no DHCP.
name: vultr
domain: etcd.example.internal
platform: vultr
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: 10.20.0.0/24
etcd:
  version: 3.6.17
members:
  - name: etcd-1
  - name: etcd-2
  - name: etcd-3
clients:
  - name: kube-apiserver
