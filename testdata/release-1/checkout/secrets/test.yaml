# etcdgen's secrets. Every key of the cluster comes from this file:
# back it up, keep it private, and do not edit it.
version: 1
cluster: test
phase: steady
importedFrom: ca.crt
cas:
  - cert: |
      -----BEGIN CERTIFICATE-----
      MIIBlDCCATugAwIBAgIUGoXTVpIWzVZDUQ2pKxr3uRorPAMwCgYIKoZIzj0EAwIw
      FzEVMBMGA1UEAwwMdGVzdCBldGNkIENBMCAXDTI2MTIzMTA3NTUxNFoYDzIxMjYx
      MjA3MDc1NTE0WjAXMRUwEwYDVQQDDAx0ZXN0IGV0Y2QgQ0EwWTATBgcqhkjOPQIB
      BggqhkjOPQMBBwNCAAT4C5HkmNnx0B8WsiT9GGTKgu5O9j2EMojoqhMUAJxMkjhv
      8jDm3j5iNwLctlpOR97OFWotE4NHovIECUktfbobo2MwYTAdBgNVHQ4EFgQU1uPJ
      jaDoSGi1SD/h+dNAX647iV4wHwYDVR0jBBgwFoAU1uPJjaDoSGi1SD/h+dNAX647
      iV4wDwYDVR0TAQH/BAUwAwEB/zAOBgNVHQ8BAf8EBAMCAQYwCgYIKoZIzj0EAwID
      RwAwRAIgEXEx0oxjYPb1V6AK8cVuyaa8Hhc8WpryGbXzx2MpnvoCIF32QkxoW4UG
      w2GzbSbtuSetfj0fUeBnL2wEukZl+mZM
      -----END CERTIFICATE-----
    key: |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg9xFSn5qx0Z1kF2F9
      5cQ9vOHnsL+u/wAVEART1Y4jgVyhRANCAAT4C5HkmNnx0B8WsiT9GGTKgu5O9j2E
      MojoqhMUAJxMkjhv8jDm3j5iNwLctlpOR97OFWotE4NHovIECUktfbob
      -----END PRIVATE KEY-----
seed: Jq5SC5MD25fpd7yYU7PP9Lxf7Rbyzc7Sq1/0BCnvvQ8=
notBefore: "2026-12-30T07:55:14Z"
notAfter: "2125-12-07T07:55:14Z"
