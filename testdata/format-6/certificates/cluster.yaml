name: demo
domain: etcd.test
platform: vultr
members: [{name: etcd-1}]
