# Builds a release from a tag such as v0.4.0. CONTRIBUTING.md lists the settings that it needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Check that the tag is the chart's version
        run: |
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" helm/reactor/Chart.yaml
      - name: Build the wheel, the chart and the image
        run: make release
      - name: Push the image
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USERNAME" --password-stdin <<< "$REGISTRY_PASSWORD"
          docker push "${REGISTRY%/}/reactor:${GITHUB_REF_NAME#v}"
      - name: Attach the wheel and the chart to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "See CHANGELOG.md."
