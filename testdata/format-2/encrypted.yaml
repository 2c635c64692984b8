name: encrypted
domain: etcd.example.internal
platform: vultr
certs:
  encryptTo: [age1zarfjv7crznhzejrl9v0n9ea4j4mhv6c0asyvw436fez8ft7uezsquyzr7]
members: [{name: etcd-1}]
