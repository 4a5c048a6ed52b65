# From the repository's root: docker build -f deploy/Dockerfile -t stampede:0.1.0 .

# Needs Bash, Python 3 with pip, and glibc 2.34 or later. The compilers come from conda-forge.
ARG BUILD_IMAGE=python:3.12-slim-bookworm
# Needs glibc 2.34 or later, sh and install. The NVIDIA runtime adds the driver's libraries.
ARG RUNTIME_IMAGE=debian:12-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
# The toolchain has a layer of its own, which outlasts changes to the sources.
COPY environment.yml ./
COPY tools/environment tools/install_micromamba.py tools/
COPY tools/environments/bazel.yml tools/environments/
RUN tools/environment environment.yml && tools/environment tools/environments/bazel.yml
COPY . .
RUN tools/bundle /bundle

FROM ${RUNTIME_IMAGE}
# New volumes take these owners and modes: one for `stampede keygen`, and two for Unix sockets.
RUN install -d -o 65532 -g 65532 -m 700 /keys && \
    install -d -o 65532 -g 65532 -m 750 /run/stampede /run/stampede-agent
COPY --from=build /bundle /opt/stampede
# Other runtimes ignore NVIDIA_*. Some device plugins mount the driver in /usr/local/nvidia instead.
ENV PATH=/opt/stampede/bin:/usr/bin:/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    SSL_CERT_FILE=/opt/stampede/share/cacert.pem \
    GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=/opt/stampede/share/cacert.pem \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 50051 8200 9464
# The umask opens a socket to the group, so that its callers need not be the keys' owner.
ENTRYPOINT ["sh", "-c", "umask 007 && exec stampede-server \"$@\"", "stampede-server"]
