name: metal
network: {advertise: ip, cidr: 10.20.0.0/24}
platform: vultr
members: [{name: etcd-1}, {name: etcd-2}]
