ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY examples examples
COPY migrations migrations
COPY src src
RUN cargo build --release --locked && install -s target/release/riskforest /usr/local/bin/

FROM ${RUNTIME_IMAGE}
COPY --from=build /usr/local/bin/riskforest /usr/local/bin/
# The slim image has no certificates, which TLS to Postgres or to an issuer of tokens needs.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/riskforest
USER 65532:65532
VOLUME /var/lib/riskforest
# The server will not start on this address until it is given keys, JWT issuers or --trust-gateway.
ENV RISKFOREST_LISTEN=0.0.0.0:8080 RISKFOREST_AUDIT=sqlite:///var/lib/riskforest/audit.db
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["riskforest", "health"]
ENTRYPOINT ["riskforest"]
CMD ["serve"]
