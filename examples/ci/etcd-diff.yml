# For .github/workflows/, beside etcd.yml. It is a workflow of its own, so that the runner group
# of that one can refuse every workflow that a pull request starts.
name: etcd diff

on:
  pull_request:

jobs:
  diff:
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
