# Run `etcdgen render cluster.yaml` once before the first plan, to make the CA.
# The members' keys stay out of the state and of user-data: the module delivers them.
name: aws
domain: etcd.example.internal
platform: aws
sshKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY ops@example.com # replace with yours
ssh:
  user: core
  config: ssh_config # the module writes it, with the machines' public addresses
network:
  hostsFile: true # Terraform changes the DNS records before the members know, so only clients use them
etcd:
  version: 3.6.17
members: # AWS picks the addresses, so they have no ip
  - name: etcd-1
  - name: etcd-2
  - name: etcd-3
clients:
  - name: kube-apiserver
