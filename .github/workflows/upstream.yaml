# What takes internet access: Pulumi's official plugins, and upstream's packages, images and charts.
name: upstream

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/prepare
      - run: npm run lint
      - run: npm run docs -- --check

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        node: ["20.19", "22", "24"]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/prepare
        with:
          node: ${{ matrix.node }}
      - run: sudo env "PATH=$PATH" npm test -- --strict

  # The one job in which suites skip, since those that start nodes need root on Linux.
  without-root:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    env:
      NESTOR_NO_STAND_INS: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/prepare
      - run: npm test
      - name: The Lima that set-up installs may start VMs
        if: runner.os == 'macOS'
        run: |
          npm run setup -- lima
          codesign --display --entitlements - --xml "$(readlink -f .tools/bin/limactl)" |
            grep com.apple.security.virtualization

  # The whole platform of the banc example, with Cilium, on a sandbox in place of its VM.
  platform:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/prepare
      - name: Mount it, check it, and take it down
        run: |
          sed 's/driver: lima/driver: sandbox/' topologies/banc.example.yaml >topologies/platform.yaml
          printf 'network: { cni: cilium }\n' >>topologies/platform.yaml
          nestor() { sudo env "PATH=$PATH" NESTOR_NO_STAND_INS=1 ./nestor --stack platform "$@"; }
          nestor artifact check-sources
          nestor up --yes
          nestor test smoke --yes
          nestor preview --detailed-exitcode
          nestor destroy --yes

  slow:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    # A hosted job is ended after six hours.
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
    steps:
      - uses: actions/checkout@v5
        with:
          # Some tests run an earlier release.
          fetch-depth: 0
      - uses: ./.github/actions/prepare
      - name: Let root read the repository's history
        run: sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - run: sudo env "PATH=$PATH" npm run test:slow -- --strict --shard=${{ matrix.shard }}/${{ strategy.job-total }}
