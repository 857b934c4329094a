# For those who must build with an engine. Releases use make image, which has the same entry point and user.
# It builds linode-ccm, or with --target hcloud-ccm that program.
# The compiler runs on the build machine's platform and cross-compiles, so no emulation is needed.
FROM --platform=$BUILDPLATFORM golang:1.26 AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .

FROM source AS hetzner
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH make build PROVIDER=hetzner VERSION=$VERSION

FROM gcr.io/distroless/static-debian12:nonroot AS hcloud-ccm
COPY --from=hetzner /src/bin/hcloud-ccm /hcloud-ccm
USER 65532:65532
ENTRYPOINT ["/hcloud-ccm"]

FROM source AS linode
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH make build PROVIDER=linode VERSION=$VERSION

FROM gcr.io/distroless/static-debian12:nonroot AS linode-ccm
COPY --from=linode /src/bin/linode-ccm /linode-ccm
USER 65532:65532
ENTRYPOINT ["/linode-ccm"]
