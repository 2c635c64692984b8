# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 2
cluster: metal
predecessors:
  - 91d589c76d2299d367f807d668d5d07d
  - 54460d9f3c6bca0233f27418b60657fb
  - c9bca7d5f614e7aa8f9efb22405a4a60-step-1-of-54460d9f3c6bca0233f27418b60657fb
  - 1541de61fcc2ebe5e6deb284d81f1f5c
  - 61d5b0a4d30eed056b83223baa3672ea
phase: trust-both
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdjCCAR2gAwIBAgIUWA9SrEFKHhMpW/C9VxrpTjn5rUowCgYIKoZIzj0EAwIw
      GDEWMBQGA1UEAxMNbWV0YWwgZXRjZCBDQTAeFw0yNjEyMzAyMzAwMDBaFw0zNjEy
      MzAyMzAwMDBaMBgxFjAUBgNVBAMTDW1ldGFsIGV0Y2QgQ0EwWTATBgcqhkjOPQIB
      BggqhkjOPQMBBwNCAAS6/FUNMbC84tercUGobgU2VDArHtDIVhm7cUXDjEZgN3Gp
      BfNVvoCrF72Mfip9NM6WBbB3RLm6Asr4SnYgOds3o0UwQzAOBgNVHQ8BAf8EBAMC
      AQYwEgYDVR0TAQH/BAgwBgEB/wIBADAdBgNVHQ4EFgQUgpjIqXKdIuemdZKCFuUs
      CN/TvoUwCgYIKoZIzj0EAwIDRwAwRAIgBNTCifIciQSZ7lBjFjMNqZUATdTupMMA
      F2/AHbRPf8ECIEjqepkgmrS+EtYy6s7vWxuozCcxXkieRIwo8TUXHRSg
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg6iI7/SdB3IVxq0md
      QauUbxQVy0WrvILkK0hMUBBGR52hRANCAAS6/FUNMbC84tercUGobgU2VDArHtDI
      Vhm7cUXDjEZgN3GpBfNVvoCrF72Mfip9NM6WBbB3RLm6Asr4SnYgOds3
      -----END PRIVATE KEY-----
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBdzCCAR2gAwIBAgIUe6TFFgQ0po4sY5uuKIwQ8tG4RicwCgYIKoZIzj0EAwIw
      GDEWMBQGA1UEAxMNbWV0YWwgZXRjZCBDQTAeFw0yNjEyMzAyMzAwMDBaFw0zNjEy
      MzAyMzAwMDBaMBgxFjAUBgNVBAMTDW1ldGFsIGV0Y2QgQ0EwWTATBgcqhkjOPQIB
      BggqhkjOPQMBBwNCAASn5beo0qx5bqkJKeHi68QLbTIh2CcNpM+3sNO2vocb6JC6
      I5oxsedrwlm9R+OfJJ3mTAbTRTxLcoAfki8cF76Qo0UwQzAOBgNVHQ8BAf8EBAMC
      AQYwEgYDVR0TAQH/BAgwBgEB/wIBADAdBgNVHQ4EFgQUXcxFVsoV32zuQIYvTPyu
      pLyVVGgwCgYIKoZIzj0EAwIDSAAwRQIhAN3eScE2y4pLbCUflH3ze4x7c35S+VG/
      K0N7Mn9gsj+5AiBDRPLqEGfYJrWyFMm+vaLulVATb5hofTyr2/j94tuF6w==
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgIkSiCZnbp/GkO2o+
      4GZ/+Ll0Etykc6QK6agpMJVgXpahRANCAASn5beo0qx5bqkJKeHi68QLbTIh2CcN
      pM+3sNO2vocb6JC6I5oxsedrwlm9R+OfJJ3mTAbTRTxLcoAfki8cF76Q
      -----END PRIVATE KEY-----
seed: rsK01G0+vLVCADfvwLoPmCxoVox+nE61QcT7mcLDu2k=
notBefore: "2026-12-30T23:00:00Z"
notAfter: "2029-12-30T23:00:00Z"
