# From the repository's root: docker build --file deploy/Dockerfile --tag ratiowatch:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/ratiowatch \
    && /opt/ratiowatch/bin/pip install --no-cache-dir --constraint constraints.txt '.[librdkafka]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/ratiowatch /opt/ratiowatch
RUN useradd --uid 10001 --user-group --home-dir /var/lib/ratiowatch ratiowatch \
    && install --directory --owner ratiowatch --group ratiowatch /var/lib/ratiowatch /var/cache/ratiowatch
# The engine is compiled for the processor that it first runs on, and kept in the cache.
ENV PATH=/opt/ratiowatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/ratiowatch \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1
USER 10001:10001
WORKDIR /var/lib/ratiowatch
EXPOSE 9464
ENTRYPOINT ["ratiowatch"]
CMD ["run", "/etc/ratiowatch/ratiowatch.yaml"]
