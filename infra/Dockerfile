# docker build -f infra/Dockerfile -t gnnx:cpu .
# docker build -f infra/Dockerfile -t gnnx:cuda --build-arg TORCH=cuda .
#
# torch's wheels carry the CUDA libraries, so both images have the same base.
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.0
ARG TORCH=cpu
ENV UV_PROJECT_ENVIRONMENT=/opt/gnnx UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy UV_CACHE_DIR=/var/cache/uv
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/var/cache/uv sh infra/install "$TORCH"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/gnnx /opt/gnnx
# Any user id may use the home folder, so that results can belong to the host's user.
# KubeRay may call ray from a login shell, which resets PATH.
RUN useradd --uid 1000 --user-group --create-home gnnx \
    && chmod 1777 /home/gnnx \
    && install -d -o gnnx -g gnnx /project \
    && ln -s /opt/gnnx/bin/ray /usr/local/bin/ray
ENV PATH=/opt/gnnx/bin:$PATH \
    HOME=/home/gnnx \
    USER=gnnx \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
WORKDIR /project
CMD ["gnnx", "--help"]
