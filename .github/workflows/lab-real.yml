# Runs the lab on the current stable images of Fedora CoreOS and Flatcar, which
# change without any commit here. See CONTRIBUTING.md.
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
