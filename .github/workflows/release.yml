name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
      # For keyless signatures, whose identity is this workflow at this tag.
      id-token: write
    env:
      VERSION: ${{ github.ref_name }}
      PROGRAMS: linode=linode-ccm hetzner=hcloud-ccm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Name the registry, in the lower case that it demands
        run: echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      # Each make dist replaces dist/, so the packages are gathered beside it.
      - name: Package both programs
        run: |
          mkdir packages
          for pair in $PROGRAMS; do
            make dist PROVIDER="${pair%=*}" IMAGE="$REGISTRY/${pair#*=}"
            cat dist/SHA256SUMS >>packages/SHA256SUMS
            mv dist/*.tar.gz dist/*.spdx.json dist/*.tgz packages/
          done

      - uses: sigstore/cosign-installer@v4.0.0
      # make push, Helm and cosign all read this login.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish and sign the images
        run: |
          for pair in $PROGRAMS; do
            pushed=$(make --silent push PROVIDER="${pair%=*}" IMAGE="$REGISTRY/${pair#*=}")
            cosign sign --yes --recursive "$REGISTRY/${pair#*=}@${pushed##*@}"
          done
      - name: Publish and sign the charts
        shell: bash
        run: |
          for chart in packages/*.tgz; do
            .tools/bin/helm push "$chart" "oci://$REGISTRY/charts" --registry-config ~/.docker/config.json 2>&1 | tee "$RUNNER_TEMP/pushed"
            name=$(basename "$chart" "-${VERSION#v}.tgz")
            cosign sign --yes "$REGISTRY/charts/$name@$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/pushed")"
          done
      - name: Sign the checksums
        run: cosign sign-blob --yes --bundle packages/SHA256SUMS.sigstore.json packages/SHA256SUMS
      - name: Publish the packages
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$VERSION" packages/* --verify-tag --generate-notes --prerelease="$PRERELEASE"
