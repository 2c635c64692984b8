name: etcdgen
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The etcdgen project
description: Boot configs and day-2 care for etcd on Fedora CoreOS and Flatcar
license: Apache-2.0
overrides:
  deb:
    recommends: [openssh-client]
  rpm:
    recommends: [openssh-clients]
contents:
  - {src: dist/stage/etcdgen, dst: /usr/bin/etcdgen, file_info: {mode: 0755}}
  - {src: dist/stage/agent/*, dst: /usr/lib/etcdgen/, file_info: {mode: 0755}}
  - {src: dist/stage/man/*, dst: /usr/share/man/man1/}
  - {src: dist/stage/completions/etcdgen.bash, dst: /usr/share/bash-completion/completions/etcdgen}
  - {src: dist/stage/completions/etcdgen.fish, dst: /usr/share/fish/vendor_completions.d/etcdgen.fish}
  - {src: dist/stage/completions/etcdgen.zsh, dst: /usr/share/zsh/vendor-completions/_etcdgen, packager: deb}
  - {src: dist/stage/completions/etcdgen.zsh, dst: /usr/share/zsh/site-functions/_etcdgen, packager: rpm}
  - {src: dist/stage/README.md, dst: /usr/share/doc/etcdgen/README.md}
  - {src: dist/stage/LICENSE, dst: /usr/share/doc/etcdgen/LICENSE}
  - {src: dist/stage/docs, dst: /usr/share/doc/etcdgen/docs, type: tree}
  - {src: dist/stage/examples, dst: /usr/share/doc/etcdgen/examples, type: tree}
