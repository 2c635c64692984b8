# Runs the lab and a trial on the current stable images of Fedora CoreOS and Flatcar,
# which change without any commit here. See CONTRIBUTING.md.
name: Lab on real images

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  lab-real:
    runs-on: ubuntu-24.04
    # Longer than the lab's own limit of three hours, so that it reports first.
    timeout-minutes: 240
    container:
      # tools/install and the lab expect root on Debian 12, with Debian's apt sources.
      image: golang:1.26-bookworm
      # The lab makes namespaces and tap devices, and opens the runner's /dev/kvm.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Let git and Go read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Check for KVM
        run: ls -l /dev/kvm
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make tools
      - run: make lab-real KVM=1
      - name: Keep the guests' consoles and journals
        if: failure() || cancelled()
        uses: actions/upload-artifact@v7
        with:
          name: lab-evidence
          path: test/lab/evidence
          if-no-files-found: ignore

  trial:
    strategy:
      fail-fast: false
      matrix:
        os: [fcos, flatcar]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      SYSTEM: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install QEMU and etcdctl, and let the runner's user open KVM
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends qemu-system-x86 qemu-utils
          sudo chmod a+rw /dev/kvm
          tools/build etcd-3.6 >> "$GITHUB_PATH"
      - run: make build
      - run: bin/etcdgen try up --os "$SYSTEM"
      - name: Write, and replace a member
        run: |
          bin/etcdgen etcdctl trial/cluster.yaml -- put greeting hello
          bin/etcdgen try wipe etcd-1
          bin/etcdgen apply trial/cluster.yaml --yes --wait 10m
          test "$(bin/etcdgen etcdctl trial/cluster.yaml -- get greeting --print-value-only)" = hello
      - name: Keep the guests' consoles
        if: failure() || cancelled()
        uses: actions/upload-artifact@v7
        with:
          name: trial-${{ matrix.os }}
          path: trial/machines/*.log
          if-no-files-found: ignore
      - run: bin/etcdgen try down
