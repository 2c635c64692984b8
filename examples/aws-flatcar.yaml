# Five members on AWS, on Flatcar, reached through a bastion.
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
ssh:
  user: core
  jump: bastion.example.com
members:
  - name: etcd-1
  - name: etcd-2
  - name: etcd-3
  - name: etcd-4
  - name: etcd-5
