# From the repository's root:
#   docker build -f deploy/Dockerfile --target full -t queqiao:full .   # with PostgreSQL, Node.js and uv
#   docker build -f deploy/Dockerfile -t queqiao .                      # slim, for clusters
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off
# Where Go's own module proxy is out of reach, name a mirror with --build-arg GOPROXY=URL.
ARG GOPROXY
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /queqiao ./cmd/queqiao

FROM node:24-trixie-slim AS full
# PostgreSQL's version is named because data opens only with the major version that made it.
# libnss-unknown names any user id that a NAS picks, without which initdb does not run. It comes
# last, since with it a package that adds a user finds no free id.
# With Python here, uv need not download one.
RUN export DEBIAN_FRONTEND=noninteractive \
 && mkdir -p /etc/postgresql-common/createcluster.d \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl postgresql-17 python-is-python3 tini tzdata \
 && apt-get install -y --no-install-recommends libnss-unknown \
 && rm -rf /var/lib/apt/lists/* /etc/ssl/private/* \
 && install -d -o 10001 -g 10001 /data
COPY --from=astral/uv:0.11 /uv /uvx /usr/local/bin/
COPY --from=build /queqiao /usr/local/bin/queqiao
COPY --chmod=755 deploy/entrypoint /usr/local/bin/entrypoint
WORKDIR /data
VOLUME /data
ENV QUEQIAO_DATA_DIR=/data QUEQIAO_LISTEN=:8080 LANG=C.UTF-8
EXPOSE 8080
HEALTHCHECK --interval=30s --start-period=60s CMD curl -fsS --noproxy '*' -o /dev/null "http://127.0.0.1:${QUEQIAO_LISTEN##*:}/readyz"
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["serve"]

FROM alpine:3.22 AS slim
# tini reaps what stdio servers leave behind; the PostgreSQL client is for backup and restore.
RUN apk add --no-cache ca-certificates tini postgresql17-client \
 && adduser -D -u 10001 -h /data queqiao
COPY --from=build /queqiao /usr/local/bin/queqiao
USER 10001:10001
WORKDIR /data
ENV QUEQIAO_DATA_DIR=/data QUEQIAO_LISTEN=:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=30s CMD wget -q -O /dev/null "http://127.0.0.1:${QUEQIAO_LISTEN##*:}/readyz"
ENTRYPOINT ["tini", "--", "queqiao"]
CMD ["serve"]
