# The base must be Debian 12 or later: Python and rustc are its packages.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS toolchains
# rustc brings the C compiler, which it needs as its linker. Debian 12's plain one is 1.63, which
# refuses much of what models write; rustc-web is the current one that it keeps for its browsers.
RUN apt-get update \
    && rust=$(apt-cache pkgnames rustc | grep -x rustc-web || echo rustc) \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git libseccomp2 python3 "$rust" tini \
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
# Debian's node is too old for toSorted, Object.groupBy and the Set methods, so take conda-forge's.
# Node 24 maps 512 MB for compiled code at its start, which is over the sandbox's memory limit.
# rattler can crash while Python shuts down, hence os._exit.
RUN pip install --no-cache-dir --target /tmp/rattler py-rattler==0.30.0 \
    && env ${PIP_CERT:+SSL_CERT_FILE=$PIP_CERT} PYTHONPATH=/tmp/rattler python3 -c '\
import asyncio, os, rattler; \
machine = rattler.VirtualPackage.detect(); \
found = asyncio.run(rattler.solve(["conda-forge"], ["nodejs 22.*"], virtual_packages=machine)); \
asyncio.run(rattler.install(found, "/opt/node", show_progress=False)); \
os._exit(0)' \
    && cd /opt/node && rm -rf include share lib/node_modules /tmp/rattler ~/.cache \
    && find bin -mindepth 1 ! -name node -delete && bin/node --version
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
    && find matplotlib pandas pyarrow sympy -type d -name tests -prune -exec rm -rf {} + \
    && python3 -m compileall -q -j 0 .
COPY . .
RUN PIP_CONSTRAINT=/source/constraints.txt pip --python /opt/forgerl/bin/python install \
        --no-cache-dir --no-deps --no-warn-script-location --root /project .

FROM toolchains
ENV PATH=/opt/forgerl/bin:/opt/node/bin:$PATH \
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
# OpenEnv's providers look for the manifest here, and start its `app` with plain uvicorn.
COPY openenv.yaml /app/env/
COPY --from=build /opt/node /opt/node
COPY --from=build /opt/forgerl /opt/forgerl
COPY --from=build /project/opt/forgerl /opt/forgerl
