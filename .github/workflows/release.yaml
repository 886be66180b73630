# For a tag such as v0.1.0: pushes the image to this repository's own registry, and attaches the rest to a release.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: write
  packages: write

defaults:
  run:
    shell: bash

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4

      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      # On Debian 12, since the binary runs only where glibc is at least as new as where it was built.
      - name: Build the binary
        run: >-
          docker run --rm --volume "$PWD:/source" --workdir /source rust:1.95-bookworm
          cargo build --release --locked --package penstock

      - name: Package the binary and the chart
        run: .ci/release --binary target/release/penstock --image "$IMAGE" --tag "$GITHUB_REF_NAME" "$RUNNER_TEMP/release"

      - name: Build the image, and run the demo in it
        run: |
          docker build --tag "$IMAGE:${GITHUB_REF_NAME#v}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm "$IMAGE:${GITHUB_REF_NAME#v}" demo

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}"
          gh release create "$GITHUB_REF_NAME" "$RUNNER_TEMP"/release/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "The image is \`$IMAGE:${GITHUB_REF_NAME#v}\`. Read [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md) before you upgrade."
