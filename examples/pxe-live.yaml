# Three machines that run Fedora CoreOS from memory. Each keeps etcd's data, its
# keys and its SSH host keys on one disk.
name: pxe-live
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: 10.20.0.0/24
etcd:
  version: 3.6.17
dataDisk: /dev/disk/by-path/pci-0000:03:00.0-nvme-1
kernelArguments: ["console=tty0", "console=ttyS0,115200"]
ntp: [10.20.0.1, ntp.example.internal]
pxe:
  url: http://10.20.0.2:8080
  version: 44.20260802.3.1
members:
  - {name: etcd-1, ip: 10.20.0.11, mac: "52:54:00:aa:01:11"}
  - {name: etcd-2, ip: 10.20.0.12, mac: "52:54:00:aa:01:12"}
  - {name: etcd-3, ip: 10.20.0.13, mac: "52:54:00:aa:01:13"}
