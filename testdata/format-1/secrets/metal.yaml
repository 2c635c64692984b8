# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 1
cluster: metal
phase: steady
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdzCCAR2gAwIBAgIURHCOjuIi/pJG5hwwhQIk+42vTDkwCgYIKoZIzj0EAwIw
      GDEWMBQGA1UEAxMNbWV0YWwgZXRjZCBDQTAeFw0yNjEyMjQwNzA5MjRaFw0zNjEy
      MjQwNzA5MjRaMBgxFjAUBgNVBAMTDW1ldGFsIGV0Y2QgQ0EwWTATBgcqhkjOPQIB
      BggqhkjOPQMBBwNCAAT3RYZBdCpqif8ia5PcTsXNzy4NJ0iBvBnB54ly/btA8w/N
      Gz+3RgtEQvKR9G89JxurC0MpfKKNAQzF/a0gxJ8Yo0UwQzAOBgNVHQ8BAf8EBAMC
      AQYwEgYDVR0TAQH/BAgwBgEB/wIBADAdBgNVHQ4EFgQUVYVaSzscDsgPxqxLSW3J
      1CaklpMwCgYIKoZIzj0EAwIDSAAwRQIgUGrsLeszXr+X+cvNlprZulraL29r/eX8
      m2MqZ0JQ2wYCIQDOO2hP40SIvusy4T5ws0Y3Dnm4U+tNaTGtvUz7bcitSg==
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgVePV8kn0e4CD1Uy6
      tlKK5hxyQ1ICEaalodboqQd8Vq6hRANCAAT3RYZBdCpqif8ia5PcTsXNzy4NJ0iB
      vBnB54ly/btA8w/NGz+3RgtEQvKR9G89JxurC0MpfKKNAQzF/a0gxJ8Y
      -----END PRIVATE KEY-----
seed: KiO0NPNSpzdcI7pYqx+We2r3vFP81FVE/0uedS3apks=
notBefore: "2026-12-24T07:09:24Z"
notAfter: "2029-12-24T07:09:24Z"
