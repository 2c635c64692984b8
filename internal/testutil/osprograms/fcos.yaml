# The programs that etcdgen's scripts may run on Fedora CoreOS. The system has more: add one
# once you have found its package in the source. No image was booted to check this list.
#
# Source: github.com/coreos/fedora-coreos-config, branch stable, commit 7db341d5 (October 2024, Fedora 40).
#   manifest-lock.x86_64.json   every package below
#   manifests/*.yaml            remove-from-packages takes none of these programs away
# Which package holds a program is taken from the upstream projects, not from Fedora's file lists.
packages:
  bash: [bash, sh]
  coreos-installer: [coreos-installer]
  coreutils: [base64, basename, cat, chgrp, chmod, chown, comm, cp, cut, date, dd, df, dirname, du, echo, env, "false",
    head, id, install, ln, ls, mkdir, mkfifo, mktemp, mv, nohup, od, paste, printf, readlink, realpath, rm, rmdir, seq,
    sha256sum, sleep, sort, stat, stdbuf, sync, tac, tail, tee, test, timeout, touch, tr, "true", truncate, uname,
    uniq, wc]
  curl: [curl]
  diffutils: [cmp, diff]
  e2fsprogs: [e2fsck, mkfs.ext4]
  efibootmgr: [efibootmgr]
  findutils: [find, xargs]
  gawk: [awk]
  glibc-common: [getent]
  grep: [grep] # pcre2 is there for -P.
  hostname: [hostname]
  iproute: [ip, ss]
  iputils: [ping] # Seen in the lock file for Fedora 35.
  jq: [jq] # 1.7.1, with oniguruma for regular expressions.
  moby-engine: [docker]
  NetworkManager: [nmcli]
  nftables: [nft] # 1.0.9
  openssh: [ssh-keygen]
  openssh-clients: [ssh]
  openssl: [openssl]
  podman: [podman]
  policycoreutils: [restorecon]
  sed: [sed]
  socat: [socat]
  sudo: [sudo]
  systemd: [journalctl, systemctl] # networkctl is in systemd-networkd, which is not installed.
  util-linux: [blkid, flock, ionice, mount, mountpoint, partx, renice, setpriv, setsid, wipefs]

# The lock file has libcurl-minimal in place of libcurl. What that leaves out was not checked in Fedora's curl.spec.
lacks:
  - pattern: '\b(dict|gophers?|imaps?|ldaps?|mqtt|pop3s?|rtsp|scp|sftp|smbs?|smtps?|telnet|tftp|wss?)://'
    reason: curl uses libcurl-minimal, which leaves out most protocols other than HTTP and FTP
  - pattern: '--(ntlm|tlsuser)\b'
    reason: curl uses libcurl-minimal, which has neither NTLM nor TLS-SRP
