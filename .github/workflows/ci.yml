# Each job calls one of the project's scripts, which do their own set-up. Debian has the browsers
# and the Node that they ask for.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-trixie
      options: --init --shm-size=2g
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/check

  test:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-trixie
      options: --init --shm-size=2g
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/test

  site:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-trixie
      options: --init --shm-size=2g
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/site --check

  libraries:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-trixie
      options: --init --shm-size=2g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/test-libraries

  newest-torch:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-trixie
      options: --init --shm-size=2g
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/test-newest-torch
