name: metal
domain: etcd.example.internal
members: [{name: etcd-1, ip: 10.20.0.11}]
