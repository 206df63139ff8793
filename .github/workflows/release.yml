# A tag such as v0.1.0 builds wheels and archives, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Install the wheel and scan with it
        run: |
          pip install dist/*.whl
          test "$(mojiscope --version)" = "mojiscope ${GITHUB_REF_NAME#v}"
          mojiscope scan --exit-zero corpus/*.warc.gz
      - name: Pack the binary with its manual pages and completions
        env:
          TARGET: ${{ matrix.target }}
        run: |
          name="mojiscope-$GITHUB_REF_NAME-$TARGET"
          mkdir -p "$name/completions" assets
          cp "$(command -v mojiscope)" README.md LICENSE NOTICE "$name"
          mojiscope man "$name/man"
          for shell in bash zsh fish; do
            mojiscope completions "$shell" > "$name/completions/mojiscope.$shell"
          done
          tar czf "assets/$name.tar.gz" "$name"
          cp dist/*.whl assets
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: assets

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
