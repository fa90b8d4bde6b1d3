# docker buildx build --platform linux/amd64,linux/arm64 --build-arg COMMIT=$(git rev-parse HEAD) .
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      apt-get update && apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG COMMIT=unknown
RUN GOFLAGS=-trimpath make rootfs ARCH="$TARGETARCH" COMMIT="$COMMIT"

FROM scratch
ARG TARGETARCH
COPY --from=build /src/bin/rootfs-$TARGETARCH/ /
ENV PATH=/bin LD_LIBRARY_PATH=/lib
