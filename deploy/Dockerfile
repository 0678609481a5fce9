# From the top of the repository: docker build --file deploy/Dockerfile --tag toolcast .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin toolcast \
    && strip target/release/toolcast \
    && mkdir /data

# glibc and certificate authorities, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/toolcast /usr/local/bin/toolcast
COPY --from=build /src/LICENSE /usr/share/doc/toolcast/LICENSE
# A new volume mounted here takes this owner.
COPY --from=build --chown=65532:65532 /data /var/lib/toolcast
USER 65532:65532
EXPOSE 4317 4318 14319
ENTRYPOINT ["/usr/local/bin/toolcast"]
# Exports to OTEL_EXPORTER_OTLP_ENDPOINT.
CMD ["serve", "--grpc", "0.0.0.0:4317", "--http", "0.0.0.0:4318", "--admin", "0.0.0.0:14319"]
