# Three machines that boot from the network once, to install Flatcar on a blank disk.
name: pxe-install
domain: etcd.example.internal
os: flatcar
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
network:
  cidr: 10.20.0.0/24
etcd:
  version: 3.6.17
kernelArguments: ["console=tty0", "console=ttyS0,115200"]
ntp: [10.20.0.1]
updates:
  flatcar: {group: stable, server: "https://updates.example.internal/v1/update/"}
pxe:
  url: http://10.20.0.2:8080
  version: 4593.2.5
  installDisk: /dev/disk/by-path/pci-0000:00:17.0-ata-1
members:
  - {name: etcd-1, ip: 10.20.0.11, mac: "52:54:00:aa:00:11"}
  - {name: etcd-2, ip: 10.20.0.12, mac: "52:54:00:aa:00:12"}
  - {name: etcd-3, ip: 10.20.0.13, mac: "52:54:00:aa:00:13"}
