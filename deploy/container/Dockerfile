# From the top of the checkout: docker build -f deploy/container/Dockerfile -t canonry .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked \
    && deploy/container/rootfs target/release/canonry /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
WORKDIR /var/lib/canonry
EXPOSE 8080 8443 9090
ENTRYPOINT ["/usr/bin/canonry"]
CMD ["serve", "--config", "/etc/canonry/canonry.toml"]
