name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # The script installs Debian's packages.
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
