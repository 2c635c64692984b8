name: metal
domain: etcd.example.internal
members: [{name: etcd-1, ip: 10.20.0.11}]
clients:
  - {name: app, write: [/app/], read: [/config/]}
  - {name: patroni, write: [/service/], auth: password}
