# A rack without DHCP or DNS: a VLAN on an LACP bond, a serial console, and a proxy for the image.
# The members reboot for updates and defragment one at a time, while the cluster is healthy.
name: rack
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
kernelArguments: ["console=tty0", "console=ttyS1,115200"]
ntp: [10.20.0.1]
network:
  cidr: 10.20.0.0/24
  hostsFile: true
  static:
    bond:
      mode: 802.3ad
      interfaces: [eno1, eno2]
    vlan: 20
    gateway: 10.20.0.1
etcd:
  version: 3.6.17
  metricsPort: 2381
  pull:
    proxy: http://10.20.0.2:3128
updates:
  window: Sat 02:00-05:00
maintenance:
  defrag: auto
members:
  - {name: etcd-1, ip: 10.20.0.11}
  - {name: etcd-2, ip: 10.20.0.12}
  - name: etcd-3
    ip: 10.20.0.13
    bond:
      interfaces: ["52:54:00:aa:00:13", "52:54:00:bb:00:13"]
