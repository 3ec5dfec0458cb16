# The base must be Debian 12 or later: Python, node and rustc are its packages.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS toolchains
# rustc brings the C compiler, which it needs as its linker.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates libseccomp2 nodejs python3 rustc tini \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --no-create-home --home-dir /tmp forgerl \
    && install --directory --mode 1777 /data

FROM toolchains AS build
# pycosat, which Reasoning Gym needs, has no wheel. The headers and pip stay in this stage.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        python3-dev python3-pip
# The path of a mounted CA bundle, for a network that inspects TLS.
ARG PIP_CERT
WORKDIR /source
# Dependencies get a layer of their own, which a change to the source leaves alone.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv --without-pip /opt/forgerl \
    && python3 -c 'import tomllib; \
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        > /tmp/requirements.txt \
    && pip --python /opt/forgerl/bin/python install --no-cache-dir --no-compile \
        --constraint constraints.txt --requirement /tmp/requirements.txt \
    && cd /opt/forgerl/lib/python3*/site-packages \
    && find matplotlib pandas scipy sympy -type d -name tests -prune -exec rm -rf {} + \
    && python3 -m compileall -q -j 0 .
COPY . .
RUN PIP_CONSTRAINT=/source/constraints.txt pip --python /opt/forgerl/bin/python install \
        --no-cache-dir --no-deps --no-warn-script-location --root /project .

FROM toolchains
ENV PATH=/opt/forgerl/bin:$PATH \
    HOME=/tmp \
    FORGERL_HOST=0.0.0.0 \
    FORGERL_DATA_DIR=/tmp/forgerl
WORKDIR /tmp
USER 1000:1000
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python3", "-I", "-c", "\
import http.client, os; \
server = http.client.HTTPConnection('127.0.0.1', int(os.getenv('FORGERL_PORT') or os.getenv('PORT') or 8000)); \
server.request('GET', '/health'); \
raise SystemExit(server.getresponse().status != 200)"]
# tini passes signals on, and reaps what a killed sandbox worker leaves.
ENTRYPOINT ["tini", "-s", "--"]
CMD ["forgerl", "serve"]
COPY --from=build /opt/forgerl /opt/forgerl
COPY --from=build /project/opt/forgerl /opt/forgerl
