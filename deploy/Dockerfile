# From the repository's root:
#
#   docker build -f deploy/Dockerfile -t grabd .
#   docker run -p 127.0.0.1:7070:7070 -v grabd:/var/lib/grabd grabd

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY crates crates
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path crates/grabd --root /built

FROM debian:bookworm-slim
# The certificates are for TLS to databases and webhooks, and curl is for the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home grabd \
    && install -d -o grabd -g grabd -m 700 /var/lib/grabd
COPY --from=build /built/bin/grabd /usr/local/bin/
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/grabd/
USER 10001:10001
ENV GRABD_LISTEN=0.0.0.0:7070 GRABD_DATA=/var/lib/grabd
VOLUME /var/lib/grabd
EXPOSE 7070
HEALTHCHECK --interval=5s --timeout=3s CMD ["curl", "-fsS", "http://127.0.0.1:7070/readyz"]
ENTRYPOINT ["grabd"]
CMD ["serve"]
