# Five members on AWS, on Flatcar, reached through a bastion.
# They get their keys in user-data, so that a replaced machine joins with nobody present.
name: aws-flatcar
domain: etcd.example.internal
os: flatcar
platform: aws
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
network:
  cidr: 10.0.0.0/16
etcd:
  version: 3.6.17
certs:
  # Only for machines that must join before anyone can run `etcdgen apply`. Every process on
  # them, and whoever may read user-data, can then read keys that give full access.
  delivery: embedded
ssh:
  user: core
  jump: bastion.example.com
members:
  - name: etcd-1
  - name: etcd-2
  - name: etcd-3
  - name: etcd-4
  - name: etcd-5
