# For .github/workflows/ in a repository with staging/cluster.yaml, production/cluster.yaml
# and the script ci/operate. See docs/teams.md.
name: etcd

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *" # check
    - cron: "43 9 1 * *" # renew

jobs:
  operate:
    # Its runners have the same release of etcdgen, reach the members and know their host keys. They hold no key.
    # A pull request can ask for any runner, so limit this group to .github/workflows/etcd.yml@refs/heads/main.
    runs-on:
      group: etcd
    # It has the keys. Limit it to the branch main.
    environment: ${{ matrix.cluster }}
    # A group keeps only its newest waiting job, so each kind has its own: no check may cancel an apply.
    concurrency: etcd-${{ matrix.cluster }}-${{ github.event.schedule || 'apply' }}
    permissions:
      contents: write
    strategy:
      max-parallel: 1
      # A change that fails in staging does not reach production, not even with a renewal.
      fail-fast: ${{ github.event.schedule != '17 * * * *' }}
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
          SSH_KEY: ${{ secrets.SSH_KEY }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          git config user.name etcdgen
          git config user.email etcdgen@example.com
          eval "$(ssh-agent)"
          trap 'ssh-agent -k' EXIT
          printenv SSH_KEY | ssh-add -q -
          ci/operate "$JOB" "$CLUSTER"
      # A step that hands out the clients' renewed files, or keeps an upgrade's snapshot, goes before this one.
      - name: Leave no key on the runner
        if: always()
        # A renewal writes every key to out/, and a change of etcd's series its data to snapshots/.
        run: git clean -ffdxq
