# One lock of each example must give one digest on two different runner images.
name: Reproducible

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PACKJOB_DEBIAN_MIRROR: ${{ vars.DEBIAN_MIRROR }}

jobs:
  lock:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: for example in examples/*/; do scripts/packjob -C "$example" lock; done
      - uses: actions/upload-artifact@v4
        with:
          name: locks
          path: examples/*/packjob.lock

  verify:
    needs: lock
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-24.04]
        example: [convnet, digits, distributed, epochs, finetune, mpi, scaling, search]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: locks
          path: examples
      - id: packjob
        uses: ./.github/actions/verify
        with:
          directory: examples/${{ matrix.example }}
      - env:
          DIGEST: ${{ steps.packjob.outputs.digest }}
        run: echo "${{ matrix.example }} $DIGEST" >digest
      - uses: actions/upload-artifact@v4
        with:
          name: digest-${{ matrix.example }}-${{ matrix.runner }}
          path: digest

  compare:
    needs: verify
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: digest-*
      - run: diff <(cat digest-*-ubuntu-22.04/digest) <(cat digest-*-ubuntu-24.04/digest)
