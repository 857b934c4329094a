#!/bin/sh
# Writes a release's files to dist/. make dist sets VERSION, ARCHES and IMAGE.
set -eu
cd "$(dirname "$0")/.."

# A chart's version must be SemVer, which a commit's hash is not.
case $VERSION in
v[0-9]*.[0-9]*.[0-9]* | [0-9]*.[0-9]*.[0-9]*) chart_version=${VERSION#v} ;;
*) chart_version=0.0.0-dev-$VERSION ;;
esac

hack/tools.sh helm
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"

cp -R deploy/chart "$stage/chart"
if [ -n "$IMAGE" ]; then
	sed "s|^  repository: .*|  repository: \"$IMAGE\"|" deploy/chart/values.yaml >"$stage/chart/values.yaml"
fi
.tools/bin/helm package "$stage/chart" --version "$chart_version" --app-version "$VERSION" --destination "$stage/dist" >/dev/null

for arch in $ARCHES; do
	GOOS=linux GOARCH=$arch make --no-print-directory build VERSION="$VERSION" BIN="bin/linux-$arch"
	tar -czf "$stage/dist/linode-ccm_${VERSION}_linux_$arch.tar.gz" --owner=0 --group=0 --numeric-owner \
		LICENSE README.md -C "bin/linux-$arch" linode-ccm
done

(cd "$stage/dist" && sha256sum -- *.tar.gz *.tgz >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist/*
