name: test
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  test:
    name: ${{ matrix.targets }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets: [lint test, kind-up kind-test kind-down]
    steps:
    - uses: actions/checkout@v5
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: actions/cache@v4
      with:
        path: ~/.cache/migslice
        key: tools-${{ matrix.targets }}-${{ hashFiles('hack/tools.mk', 'hack/tools/*/go.sum') }}
    - run: make ${{ matrix.targets }}
