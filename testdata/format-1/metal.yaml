version: 1
name: metal
domain: etcd.example.internal
os: flatcar
platform: metal
sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops"]
network:
  cidr: 10.20.0.0/24
  interface: eth1
  advertise: dns
  hostsFile: true
  firewall: true
  loopback: true
  static: {gateway: 10.20.0.1, nameservers: [10.20.0.1], mtu: 1500}
etcd:
  version: 3.6.17
  bootstrap: false
  image: registry.example.com/etcd:v3.6.17
  clientPort: 2379
  peerPort: 2380
  metricsPort: 2381
  options: {quota-backend-bytes: 8589934592}
dataDisk: /dev/disk/by-id/data
certs: {validity: 3y, extraNames: [etcd.example.com], delivery: push}
updates: {strategy: staggered}
ssh: {user: core, jump: bastion.example.com}
backups: {every: 6h, keep: 8}
pxe: {url: "http://10.20.0.2:8080", version: 4593.2.5, arch: amd64, installDisk: /dev/sda}
butane: [extra.bu]
members:
  - {name: etcd-1, ip: 10.20.0.11, mac: "52:54:00:aa:00:11"}
  - {name: etcd-2, ip: 10.20.0.12, mac: "52:54:00:aa:00:12", hostname: two.example.net, interface: eno2}
  - {name: etcd-3, ip: 10.20.0.13, mac: "52:54:00:aa:00:13", dataDisk: /dev/sdb, sshHost: three, butane: [extra.bu]}
clients:
  - {name: kube-apiserver, connect: network}
  - {name: cron, connect: local}
  - {name: locks, connect: gateway}
  - {name: cilium, connect: service}
