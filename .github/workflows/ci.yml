# Runs .ci/run, which has every check that a change must pass.
name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

# A newer commit to a pull request or a branch ends the run of the older one, except on the default branch.
concurrency:
  group: ci-${{ github.ref_name == github.event.repository.default_branch && github.sha || github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    # Longer than the limit of make test, so that a test that hangs reports first.
    timeout-minutes: 90
    container:
      # tools/install and the lab expect root on Debian 12, with Debian's apt sources.
      image: golang:1.26-bookworm
      # The tests make namespaces, mounts and tap devices.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Let git and Go read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - name: Keep the guests' consoles and journals
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: lab-evidence
          path: test/lab/evidence
          if-no-files-found: ignore
