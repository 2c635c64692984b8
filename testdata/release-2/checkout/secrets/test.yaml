# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 3
cluster: test
predecessors:
  - acbdd298f12a6eb89b8cf5bccc39eac1
history:
  unrecorded:
    - sha256:1926ca8cfa7b6d16d091384c406e6dabb6971dbc7852ed19297f3179a5b2c58a
revoked:
  - client: app
    count: 1
    at: 2026-12-31T07:55:14Z
    serials:
      - 49B716267B2F6E3BA6E980CA39C57F5C
      - 50F8C3A412A55FF1BC3BC96D9A8C2212
phase: steady
importedFrom: ca.crt
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBlTCCATugAwIBAgIUZgyHHS+Sc35LcGCSfekjgP+46skwCgYIKoZIzj0EAwIw
      FzEVMBMGA1UEAwwMdGVzdCBldGNkIENBMCAXDTI2MTIzMTA3NTUxNFoYDzIxMjYx
      MjA3MDc1NTE0WjAXMRUwEwYDVQQDDAx0ZXN0IGV0Y2QgQ0EwWTATBgcqhkjOPQIB
      BggqhkjOPQMBBwNCAARLPmMtPoQDJzEyHjkzJAUhVzARxV1QhmmrsMrvNkJYLX0Z
      3zv4iFaFx9i4wsJ+ScgHidPCfoIPDFCYU4T1vRXso2MwYTAdBgNVHQ4EFgQUo8k6
      QkwbgJlbhoZODYlkEboztCcwHwYDVR0jBBgwFoAUo8k6QkwbgJlbhoZODYlkEboz
      tCcwDwYDVR0TAQH/BAUwAwEB/zAOBgNVHQ8BAf8EBAMCAQYwCgYIKoZIzj0EAwID
      SAAwRQIhAOAZz69WrVTDgw7RGQSsZFfvKWpJyGDYfp6J9Nn4UWBpAiA0Zb7KGJWC
      T+Hu1pI/iHTdtCPAAyQtU3FkB65LguAN7Q==
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgXDerf3Cnkytag2Bu
      uIXsyZPF8QZPiBqG1RuGgGHphqqhRANCAARLPmMtPoQDJzEyHjkzJAUhVzARxV1Q
      hmmrsMrvNkJYLX0Z3zv4iFaFx9i4wsJ+ScgHidPCfoIPDFCYU4T1vRXs
      -----END PRIVATE KEY-----
seed: Ezvv8bJIxumm0dLXQaETCSBgb+pP2siBw9AJP91Xksg=
notBefore: "2026-12-30T07:55:14Z"
notAfter: "2125-12-07T07:55:14Z"
