name: demo
domain: etcd.test
platform: vultr
butane: [site.bu]
members: [{name: etcd-1}]
