name: demo
domain: etcd.test
platform: vultr
members: [{name: a, ip: 10.0.0.11}]
