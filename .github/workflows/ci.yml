name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        stage: [test, threads, lint, fallback]
    steps:
      - uses: actions/checkout@v4
      # The recorded answers for the conformance tests are not in the repository.
      - run: .ci/run --without-shared-data ${{ matrix.stage }}
