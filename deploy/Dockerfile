# Quadrat's image: one static binary and the CA roots, run by a user who is not root.
#
#   docker build --tag quadrat --file deploy/Dockerfile .    compiles in a container
#   deploy/build-image                                       compiles here, and pulls no image

# `scratch` has no mkdir, so empty folders are copied from this stage.
FROM scratch AS empty
WORKDIR /empty
LABEL quadrat.stage=empty

FROM scratch AS base
# A new volume takes the owner of the folder that it is mounted on.
COPY --from=empty --chown=65532:65532 /empty /store
COPY --from=empty --chown=65532:65532 /empty /cache
COPY --from=empty --chown=65532:65532 /empty /tmp
USER 65532:65532
ENV PATH=/bin
EXPOSE 7420 7421 7432
ENTRYPOINT ["quadrat"]

# Its context is a folder with just these two files.
FROM base AS prebuilt
COPY ca-certificates.crt /etc/ssl/certs/
COPY quadrat /bin/

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo rustc --release --locked -p quadrat --bin quadrat -- -C target-feature=+crt-static

FROM base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/quadrat /bin/
