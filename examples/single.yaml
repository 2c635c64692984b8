# One member, with a client on the same machine. Add members to grow it.
name: single
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  hostsFile: true
etcd:
  version: 3.6.17
members:
  - {name: etcd-1, ip: 10.20.0.11}
clients:
  - {name: k3s, connect: local}
