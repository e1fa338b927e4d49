# Any image with Python 3.11 and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
RUN python3 -m venv /opt/canthus && python3 -m venv /opt/builder
# pip also looks in deploy/wheels. With PIP_NO_INDEX=1 it looks only there.
ARG PIP_NO_INDEX=0
ENV PIP_FIND_LINKS=/source/deploy/wheels PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY deploy/ deploy/
RUN /opt/canthus/bin/pip install --no-deps --only-binary :all: -r deploy/requirements.txt \
    && /opt/builder/bin/pip install --no-deps --only-binary :all: -r deploy/build-requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY model_store/ model_store/
COPY app/ app/
RUN /opt/builder/bin/hatchling build -t wheel \
    && /opt/canthus/bin/pip install --no-deps dist/*.whl \
    && /opt/canthus/bin/pip check

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /data canthus && install -d -o canthus -g canthus /data
COPY --from=build /opt/canthus /opt/canthus
# The kernels compile at the first start, for the CPU that runs them, and are cached on the volume.
ENV PATH=/opt/canthus/bin:$PATH \
    CANTHUS_DATA_DIR=/data \
    CANTHUS_HOST=0.0.0.0 \
    NUMBA_CACHE_DIR=/data/cache/kernels \
    MPLCONFIGDIR=/data/cache/matplotlib
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('CANTHUS_PORT', 8000))); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["canthus"]
CMD ["serve"]
