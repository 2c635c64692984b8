# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 6
cluster: demo
predecessors:
  - cda7e70ada10e7add661f6433694a777
  - 5da65b30a5b92217edbc54f74b722a7d
history: {}
revoked:
  - member: a
    count: 2
    at: 2026-12-31T13:59:41Z
    serials: []
    salt: 66ULOXFVNMTKJZKIAIBOGQ6MXEKQ6ST2NRA7UQTT2SW4HEY5BOXQ
    replaced:
      - member: a
        keys: "0"
        state: issued
        certificates:
          527B38463B8F5F055817CE250A0312A0: "2029-12-30"
          637CD712394937B0AAEBFCA5CDC2CD8A: "2029-12-30"
        names: [{server: [a.etcd.test, etcd.test, localhost, 127.0.0.1, '::1', 10.0.0.11], peer: a.etcd.test}]
      - member: a
        keys: 1-a9984ffccb05
        state: issued
        certificates:
          42A5D1DC40DB2C39F241EF99E66F6EB8: "2029-12-30"
          51072A3895A495D5A0F0028A8ACEE399: "2029-12-30"
        names: [{server: [a.etcd.test, etcd.test, localhost, 127.0.0.1, '::1', 10.0.0.11], peer: a.etcd.test}]
phase: steady
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdjCCARugAwIBAgIUXRvbeRRhNDMpkJvc1Dekpa/aimgwCgYIKoZIzj0EAwIw
      FzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMB4XDTI2MTIzMDEzNTk0MVoXDTM2MTIz
      MDEzNTk0MVowFzEVMBMGA1UEAxMMZGVtbyBldGNkIENBMFkwEwYHKoZIzj0CAQYI
      KoZIzj0DAQcDQgAEaeH1Wu6vjAp0lVC5yY9az7v93K2fQNrXJtMupdXkqEh2Dwn+
      Oe40uKRQLQP6EMS2ugXu0plS9m0i2+Qh7Zu4OaNFMEMwDgYDVR0PAQH/BAQDAgEG
      MBIGA1UdEwEB/wQIMAYBAf8CAQAwHQYDVR0OBBYEFGaPRapR9psN5YIbIxF2RPFl
      ywnsMAoGCCqGSM49BAMCA0kAMEYCIQCtOlL1kPzheTtMDIPuGvxh9CHv//AkNPYT
      DibS253SvgIhAPZfCaMkQmA8Un3+2s5RTp2+Fcsc32eL+sK0A+2vEkdk
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgS5hKEVWIMEbjzKkC
      W8OgqL54nIuqx8qC36ltDssBDdKhRANCAARp4fVa7q+MCnSVULnJj1rPu/3crZ9A
      2tcm0y6l1eSoSHYPCf457jS4pFAtA/oQxLa6Be7SmVL2bSLb5CHtm7g5
      -----END PRIVATE KEY-----
seed: 2N5/0d9cTFnyCEuvCbu7xAd+Cg7YAfOOghjhqWPPTno=
notBefore: "2026-12-30T13:59:41Z"
notAfter: "2029-12-30T13:59:41Z"
