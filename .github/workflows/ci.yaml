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
        command:
          - .ci/run
          # Each worker has a k3s of its own.
          - make test-k3s ARGS='-n 2 --dist worksteal'
          - make soak WORKERS=2 ARGS=tests/e2e/test_languages.py
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
        with:
          # A test runs the released code from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v6
        with:
          path: ~/.cache/olm-components/tools
          key: tools-${{ strategy.job-index }}-${{ hashFiles('olm_components/testing/tools.py', 'olm_components/testing/go/**', 'tests/languages/go/**') }}
      - run: ${{ matrix.command }}
