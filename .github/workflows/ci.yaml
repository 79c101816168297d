name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make test-k3s]
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          # A test runs the released code from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/olm-components/tools
          key: tools-${{ hashFiles('olm_components/testing/tools.py', 'olm_components/testing/go/**') }}
      - run: ${{ matrix.command }}
