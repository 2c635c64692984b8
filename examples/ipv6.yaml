# A private network that is IPv6 only.
name: ipv6
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: fd00:20::/64
etcd:
  version: 3.6.17
members:
  - {name: etcd-1, ip: "fd00:20::11"}
  - {name: etcd-2, ip: "fd00:20::12"}
  - {name: etcd-3, ip: "fd00:20::13"}
