#!/bin/sh
# Writes a release's files to dist/. make dist builds the binaries, and sets VERSION, BIN, PLATFORMS, IMAGE, PROGRAM and CHART.
set -eu
cd "$(dirname "$0")/.."

# A chart's version must be SemVer, which a commit's hash is not.
case $VERSION in
v[0-9]*.[0-9]*.[0-9]* | [0-9]*.[0-9]*.[0-9]*) chart_version=${VERSION#v} ;;
*) chart_version=0.0.0-dev-$VERSION ;;
esac

hack/tools.sh helm syft
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"

cp -RL "$CHART" "$stage/chart"
if [ -n "$IMAGE" ]; then
	sed "s|^  repository: .*|  repository: \"$IMAGE\"|" "$CHART/values.yaml" >"$stage/chart/values.yaml"
fi
.tools/bin/helm package "$stage/chart" --version "$chart_version" --app-version "$VERSION" --destination "$stage/dist" >/dev/null

for platform in $PLATFORMS; do
	name=${PROGRAM}_${VERSION}_${platform%-*}_${platform#*-}
	tar -czf "$stage/dist/$name.tar.gz" --owner=0 --group=0 --numeric-owner LICENSE README.md -C "$BIN/$platform" "$PROGRAM"
	# The SBOM lists the modules that the linker put in this binary.
	SYFT_CHECK_FOR_APP_UPDATE=false .tools/bin/syft scan --quiet "file:$BIN/$platform/$PROGRAM" \
		--source-name "$PROGRAM" --source-version "$VERSION" --output "spdx-json=$stage/dist/$name.spdx.json"
done

(cd "$stage/dist" && sha256sum -- *.tar.gz *.spdx.json *.tgz >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist/*
