# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 1
cluster: demo
phase: steady
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdjCCARugAwIBAgIUSnJIJly6GMHji6f4z9g7dd5QI+YwCgYIKoZIzj0EAwIw
      FzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMB4XDTI2MTIyNDA2MjA1MFoXDTM2MTIy
      NDA2MjA1MFowFzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMFkwEwYHKoZIzj0CAQYI
      KoZIzj0DAQcDQgAEgmjgZIpXpg+MJBoiGCNH3s2FK4X0nhS16rw5/jc/hYuyzzs/
      Fqp9byTp5Qbg8T4FCFxMZawPFgSo1VFmL+rUBqNFMEMwDgYDVR0PAQH/BAQDAgEG
      MBIGA1UdEwEB/wQIMAYBAf8CAQAwHQYDVR0OBBYEFG/sihZ5mNTVs8GPU7MPex7f
      4UDVMAoGCCqGSM49BAMCA0kAMEYCIQDUyAtHzyMY4IZSm2ieCGwEx9y6oeWP1mtN
      f5TZbgSqGQIhAJpk+Juvfo1krkxUtiozDoJpVqHSkDJzmW4xXTF6FIh4
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgqPzHxVYt/44B2DZR
      5u3DbKQWdA8E42JP3EvAAEUbdkqhRANCAASCaOBkilemD4wkGiIYI0fezYUrhfSe
      FLXqvDn+Nz+Fi7LPOz8Wqn1vJOnlBuDxPgUIXExlrA8WBKjVUWYv6tQG
      -----END PRIVATE KEY-----
seed: 4hvfz+pKWK3IblGDNHMpwGiC1lzU38qBSeLXXdKZYs4=
notBefore: "2026-12-24T06:20:50Z"
notAfter: "2029-12-24T06:20:50Z"
