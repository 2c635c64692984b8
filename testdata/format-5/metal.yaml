name: metal
domain: etcd.example.internal
members: [{name: etcd-1, ip: 10.20.0.11}]
clients:
  - {name: app, write: [/app/], read: [/config/]}
  - {name: patroni, write: [/service/], auth: password}
  - {name: cron, read: [/jobs/], auth: password}
sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY]
butane: [site.bu]
