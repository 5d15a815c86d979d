name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tarball:
    name: Build every binary and the tarball
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install -y g++-mingw-w64-x86-64-posix
      - run: npm ci
      - run: source test/platforms/tools.sh && use_zig && npm run build:prebuilds
      - run: npm run test:package
      - run: npm pack
      - uses: actions/upload-artifact@v7
        with:
          name: tarball
          path: shmsync-*.tgz

  prebuilt:
    name: Test the tarball's binary
    needs: tarball
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-26, macos-26-intel, windows-2025]
        node: ['26.1', '26']
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/download-artifact@v8
        with:
          name: tarball
      - run: tar xzf shmsync-*.tgz --strip-components=1 package/dist package/prebuilds
      - run: npm ci
      - run: npx vitest run --config test/platforms/vitest.config.mts

  alpine:
    name: Test the tarball's binary on musl
    needs: tarball
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: tarball
      - run: tar xzf shmsync-*.tgz --strip-components=1 package/dist package/prebuilds
      - run: >
          docker run --rm --init --shm-size=4g --volume "$PWD:/shmsync" --workdir /shmsync
          node:26-alpine sh -c 'npm ci && npx vitest run --config test/platforms/vitest.config.mts'

  source:
    name: Build with the system's compiler, and test
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-26, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: npm test
