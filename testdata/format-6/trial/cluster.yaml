# A trial's cluster file, written by `etcdgen try`. Commands on it reach only the trial, and refuse it in another directory.
# Edit it and apply it as any other. Its Butane files, if it has any, are the original ones.
x-etcdgen-trial: true
name: rack
domain: etcd.example.internal
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY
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
ssh:
  user: core
