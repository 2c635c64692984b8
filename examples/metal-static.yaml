# Bare metal without DHCP, with a disk for etcd's data and Butane of your own.
name: metal-static
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: 10.20.0.0/24
  interface: eno2
  static:
    gateway: 10.20.0.1
    nameservers: [10.20.0.1]
etcd:
  version: 3.6.17
  metricsPort: 2381
  options:
    quota-backend-bytes: 8589934592
dataDisk: /dev/disk/by-path/pci-0000:03:00.0-nvme-1
butane: [motd.bu]
members:
  - {name: etcd-1, ip: 10.20.0.11}
  - {name: etcd-2, ip: 10.20.0.12}
  - {name: etcd-3, ip: 10.20.0.13}
