# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 6
cluster: demo
predecessors:
  - a14f33ab65d22c8d30811ba2e33203e9
history:
  earlier:
    - ca: sha256:e6b99b17d1fbb8bbf24726c74d432aac1f08a1627da40fb26b30bbb2ed49aeff
      seed: MollroDdLoiAuskWBVn4xn1b3P7/uN59OZKp6n4E/qk=
      notBefore: 2026-12-30T12:46:04Z
      notAfter: 2029-12-30T12:46:04Z
phase: steady
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdjCCARugAwIBAgIUFyuKbBHxbvnbLE4dIw7ileVzJ0owCgYIKoZIzj0EAwIw
      FzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMB4XDTI2MTIzMDEyNDYwNFoXDTM2MTIz
      MDEyNDYwNFowFzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMFkwEwYHKoZIzj0CAQYI
      KoZIzj0DAQcDQgAEYj0AeD9nA/8KOnZN+YaqUnhWqDYyO4kosD39C8HTz/pZ5uX2
      3C3tnWzhgO7G+m6lEvNsJnC37lVO5VHj3eGbw6NFMEMwDgYDVR0PAQH/BAQDAgEG
      MBIGA1UdEwEB/wQIMAYBAf8CAQAwHQYDVR0OBBYEFCx5jJOYpSf1vb0vnSY8GWL2
      plKRMAoGCCqGSM49BAMCA0kAMEYCIQDyqCph7zfBvla+M/e8ffJNRT3ve86qMjOH
      0YbdgMp9TQIhAPewXFOpEuFK56jwTEhnXtz4kdkT80XkgRcl7bJvVweU
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgu0hyIkKbYptagCsv
      8z2A3XiVBYan+/0h0cpAd9GRO3qhRANCAARiPQB4P2cD/wo6dk35hqpSeFaoNjI7
      iSiwPf0LwdPP+lnm5fbcLe2dbOGA7sb6bqUS82wmcLfuVU7lUePd4ZvD
      -----END PRIVATE KEY-----
seed: zy06S2u5yF/BRZ6srfEC7Noj8TS+QebxeJ5JAbXv1J0=
notBefore: "2026-12-30T12:46:04Z"
notAfter: "2029-12-30T12:46:04Z"
