name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Kubernetes that is supported, the default, and each later one up to that of our libraries.
          - {target: test, kubernetes: "1.31"}
          - {target: test, kubernetes: "1.34"}
          - {target: test, kubernetes: "1.35"}
          - {target: test, kubernetes: "1.36"}
          - {target: test, kubernetes: "1.37"}
          - {target: test-adapter}
          - {target: lab, root: true}
          - {target: lab PROVIDER=hetzner, root: true}
          - {target: lint}
          - {target: dist}
          - {target: image}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test and the API check read the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      # For the programs that hack/tools.sh takes from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      # Each target compiles with its own flags, so each has its own cache.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/go-build
            ~/go/pkg/mod
          key: ${{ matrix.target }}-${{ hashFiles('go.sum', 'hack/tools.sh') }}
          restore-keys: ${{ matrix.target }}-
      - if: matrix.root
        run: sudo --preserve-env env "PATH=$PATH" make ${{ matrix.target }}
      - if: ${{ !matrix.root }}
        run: make ${{ matrix.target }}
        env:
          KUBERNETES_VERSION: ${{ matrix.kubernetes }}
