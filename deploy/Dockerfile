# From the repository's root: docker build --file deploy/Dockerfile --tag ratiowatch:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/ratiowatch \
    && /opt/ratiowatch/bin/pip install --no-cache-dir --constraint constraints.txt '.[librdkafka]'

# The engine is compiled for a family of processors, so that it serves every host and not just the builder.
FROM python:3.11-slim-bookworm AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM python:3.11-slim-bookworm AS arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

FROM $TARGETARCH
COPY --from=build /opt/ratiowatch /opt/ratiowatch
RUN useradd --uid 10001 --user-group --home-dir /var/lib/ratiowatch ratiowatch \
    && install --directory --owner ratiowatch --group ratiowatch /var/lib/ratiowatch /var/cache/ratiowatch
ENV PATH=/opt/ratiowatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/ratiowatch \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1
USER 10001:10001
WORKDIR /var/lib/ratiowatch
RUN ratiowatch demo --fast
# numba reads only a cache that it could write to. A volume starts as a copy, and stays writable under --read-only.
VOLUME /var/cache/ratiowatch
EXPOSE 9464
ENTRYPOINT ["ratiowatch"]
CMD ["run", "/etc/ratiowatch/ratiowatch.yaml"]
