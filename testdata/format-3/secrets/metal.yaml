# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 3
cluster: metal
predecessors:
  - 91d589c76d2299d367f807d668d5d07d
  - 54460d9f3c6bca0233f27418b60657fb
  - c9bca7d5f614e7aa8f9efb22405a4a60-step-1-of-54460d9f3c6bca0233f27418b60657fb
  - 1541de61fcc2ebe5e6deb284d81f1f5c
  - 61d5b0a4d30eed056b83223baa3672ea
  - 52e0edb8772829955d79c17cf80e883e-step-1-of-61d5b0a4d30eed056b83223baa3672ea
  - e6d0c378ec71a8df59853620d71d5073
  - 746e7479f2e83a73e4bc27af8398a05f
  - a1c69b319e1fb855463936355e025081
history:
  earlier:
    - ca: sha256:f94eec920bbb8c11018c49e6aa56f753e6bf15c796f1365294cf80d4ed457aa0
      seed: 9+DEt8BWphrJWnbU6BBtGy1F8eXoKk6rnPZRY58Wmgg=
      notBefore: 2026-12-30T21:20:00Z
      notAfter: 2029-12-30T21:20:00Z
revoked:
  - client: app
    count: 1
    at: 2026-12-31T22:20:00Z
    serials:
      - 79378253714B194C118C633987D1A383
      - 6D63D77688C644393AA4CD965F77AC78
      - 76B8924790343756CAF84B9A3FA665A0
      - 5A034F33E5FB52FDE1DDADA0B150A1A3
passwordSeed: gNAJDJ8YzHPMyI+vkq5h7SLxBVytLFMBxPGjwHVZQb0=
phase: steady
cas:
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
seed: p1+UUSut6wp/9eJSwhmwrsEbRKQt+GhPZT1OUYHLBX4=
notBefore: "2026-12-30T22:00:00Z"
notAfter: "2029-09-26T22:00:00Z"
