# Any Debian-like image with python3 (3.11 or later) and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir 'uv>=0.9'
ENV UV_PROJECT_ENVIRONMENT=/opt/samesong UV_PYTHON=python3 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source

# Optional parts of the package, separated by spaces.
ARG EXTRAS=""
RUN case "$EXTRAS" in *madmom*) apt-get update -qq && apt-get install -y -qq --no-install-recommends gcc libc6-dev ;; esac
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-default-groups --no-install-project \
    $(for extra in $EXTRAS; do echo --extra "$extra"; done)
COPY . .
RUN /opt/uv/bin/uv sync --locked --no-default-groups --no-editable --inexact

# A pod may have no way to the model hub, so the image holds the transcription model.
ARG WHISPER_MODEL=""
ENV HF_HUB_CACHE=/opt/samesong/models HF_HUB_DISABLE_TELEMETRY=1
RUN case "$EXTRAS" in *transcribe*) /opt/samesong/bin/python -c "import sys; \
    from samesong.features.transcription import checkpoints, whisper; \
    checkpoints.prepare(sys.argv[1] or whisper.DEFAULT_MODEL)" "$WHISPER_MODEL" ;; esac

# The demo compiles the kernels. numba ties them to their sources' times, and a layer keeps only whole seconds.
RUN find /opt/samesong/lib/*/site-packages/samesong -name '*.py' -exec touch -d @1 {} + \
    && /opt/samesong/bin/python -m compileall -qq -j0 --invalidation-mode unchecked-hash /opt/samesong/lib \
    && NUMBA_CACHE_DIR=/opt/samesong/kernels /opt/samesong/bin/samesong demo >/dev/null \
    && install -m 755 k8s/probe.py /opt/samesong/bin/samesong-probe \
    && chmod -R a+rX /opt/samesong

FROM ${BASE}
RUN groupadd --gid 10001 samesong \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin samesong \
    && install -d -o 10001 -g 10001 -m 775 /data /data/uploads /data/snapshots
COPY --from=build /opt/samesong /opt/samesong
ENV PATH=/opt/samesong/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/kernels HF_HUB_CACHE=/opt/samesong/models
ENV ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
WORKDIR /data
EXPOSE 7400

# numba reads only a cache that it can write. On another kind of processor it adds kernels to this copy.
ENTRYPOINT ["sh", "-ec", "[ -d \"$NUMBA_CACHE_DIR\" ] || cp -R /opt/samesong/kernels \"$NUMBA_CACHE_DIR\"; exec \"$@\"", "--"]
CMD ["samesong", "--help"]
