name: encrypted
domain: etcd.example.internal
platform: vultr
certs:
  encryptTo: [age12ml02tqyjs8hvp4uexwz22k374chfl8dw5aeue2u9gxq7wj695msyrm37s]
members: [{name: etcd-1}]
clients: [{name: app}]
