# No DNS at all: members and clients use addresses.
name: no-dns
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  advertise: ip
etcd:
  version: 3.6.17
members:
  - {name: etcd-1, ip: 192.168.10.11}
  - {name: etcd-2, ip: 192.168.10.12}
  - {name: etcd-3, ip: 192.168.10.13}
