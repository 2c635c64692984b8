# The programs that etcdgen's scripts may run on Flatcar. The system has more: add one once
# you have found its package in the source. No image was booted to check this list.
#
# Source: github.com/flatcar/scripts, tag stable-4593.2.5, below sdk_container/src/third_party/.
#   coreos-overlay/coreos-base/coreos/coreos-0.0.1.ebuild   the packages
#   coreos-overlay/profiles/coreos/base/, targets/generic/  package.use and make.defaults: USE flags, install masks
#   portage-stable/profiles/default/linux/make.defaults     the default flags: ipv6, pcre, readline and ssl
# LTS 4081.3.10 and alpha 4790.0.0 set the same flags for these packages, unless a note says otherwise.
packages:
  app-admin/sudo: [sudo]
  app-alternatives/awk: [awk] # Forced to gawk.
  app-containers/docker-cli: [docker] # In a system extension that is on by default. podman's is off.
  app-misc/jq: [jq] # With oniguruma, for regular expressions.
  app-shells/bash: [bash, sh] # With readline, so it has compgen.
  coreos-base/coreos-init: [flatcar-install]
  coreos-base/update-ssh-keys: [update-ssh-keys]
  dev-libs/openssl: [openssl]
  net-firewall/nftables: [nft] # 1.1, but 0.9.9 on LTS.
  net-misc/curl: [curl] # Forced to OpenSSL.
  net-misc/iputils: [ping]
  net-misc/openssh: [ssh, ssh-keygen] # Needed by coreos-init.
  net-misc/socat: [socat] # With ssl and ipv6, by default. Older profiles turned ssl off.
  sys-apps/coreutils: [base64, basename, cat, chgrp, chmod, chown, comm, cp, cut, date, dd, df, dirname, du, echo, env, "false",
    head, id, install, ln, ls, mkdir, mkfifo, mktemp, mv, nohup, od, paste, printf, readlink, realpath, rm, rmdir, seq,
    sha256sum, sleep, sort, stat, stdbuf, sync, tac, tail, tee, test, timeout, touch, tr, "true", truncate, uname,
    uniq, wc]
  sys-apps/diffutils: [cmp, diff]
  sys-apps/findutils: [find, xargs]
  sys-apps/grep: [grep] # With pcre, for -P.
  sys-apps/iproute2: [ip, ss] # Without the flag minimal, which would leave ss out.
  sys-apps/net-tools: [hostname]
  sys-apps/policycoreutils: [restorecon]
  sys-apps/sed: [sed]
  sys-apps/systemd: [journalctl, networkctl, systemctl]
  sys-apps/util-linux: [blkid, flock, ionice, mount, mountpoint, partx, renice, setsid, wipefs]
  sys-boot/efibootmgr: [efibootmgr]
  sys-fs/e2fsprogs: [e2fsck, mkfs.ext4]
  sys-libs/glibc: [getent]

lacks:
  - pattern: '/dev/(tcp|udp)\b'
    reason: bash is built with USE=-net, so it has no network redirections
  - pattern: '--http3\b|\bwss?://'
    reason: curl is built with USE=-http3 and, except on LTS, -websockets
  - pattern: '\bawk\s+(-M|--bignum)\b|@include\b'
    reason: gawk is built with USE=-mpfr except on LTS, and its library in /usr/share/awk is masked
  - pattern: ',(tcpwrap|libwrap)\b'
    reason: socat is built with USE=-tcpd
