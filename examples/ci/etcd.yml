# For .github/workflows/ in a repository with staging/cluster.yaml, production/cluster.yaml
# and the script ci/operate. See docs/teams.md.
name: etcd

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *" # check
    - cron: "43 9 1 * *" # renew

jobs:
  diff:
    if: github.event_name == 'pull_request'
    # A pull request's code must not run where the members are in reach.
    runs-on: ubuntu-latest
    permissions:
      contents: read
    strategy:
      matrix:
        cluster: [staging, production]
    steps:
      - uses: actions/checkout@v5
        with:
          path: new
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          path: old
      - name: Install etcdgen
        env:
          PACKAGE_URL: ${{ vars.ETCDGEN_DEB_URL }}
        run: curl -fsSLo etcdgen.deb "$PACKAGE_URL" && sudo dpkg -i etcdgen.deb
      - name: Show what the edit does
        env:
          CLUSTER: ${{ matrix.cluster }}
        # Exit code 3 only says that something changes.
        run: etcdgen diff "old/$CLUSTER/cluster.yaml" "new/$CLUSTER/cluster.yaml" || test $? = 3

  operate:
    if: github.event_name != 'pull_request'
    # It has the same release of etcdgen, and can log in to the members.
    runs-on: self-hosted
    environment: ${{ matrix.cluster }}
    concurrency: etcd-${{ matrix.cluster }}
    permissions:
      contents: write
    strategy:
      max-parallel: 1
      # A change that fails in staging does not reach production.
      fail-fast: ${{ github.event_name == 'push' }}
      matrix:
        cluster: [staging, production]
    steps:
      - uses: actions/checkout@v5
        with:
          # The tip, which has the records of earlier runs.
          ref: main
          # apply checks that HEAD contains the commit from which the members' settings came.
          fetch-depth: 0
      - name: Operate the cluster
        env:
          CLUSTER: ${{ matrix.cluster }}
          JOB: ${{ github.event_name == 'push' && 'apply' || github.event.schedule == '43 9 1 * *' && 'renew' || 'check' }}
          ETCDGEN_IDENTITY: ${{ secrets.ETCDGEN_IDENTITY }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          git config user.name etcdgen
          git config user.email etcdgen@example.com
          ci/operate "$JOB" "$CLUSTER"
