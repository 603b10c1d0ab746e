FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv /opt/preflux \
    && /opt/preflux/bin/pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml app.yml README.md LICENSE ./
COPY bot bot
RUN /opt/preflux/bin/pip install --no-cache-dir --no-deps . \
    && XDG_DATA_HOME=/src /opt/preflux/bin/python -m bot.core.tools.programs \
    && install preflux-programs/kustomize-* /opt/preflux/bin/kustomize \
    && install preflux-programs/helm-* /opt/preflux/bin/helm

FROM python:3.11-slim-bookworm
# The base image has no bytecode for the standard library, and a read-only root could never keep any.
# Any user may write the data directory, so that the platform can choose the UID.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x '/tests?/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && install --directory --mode 1777 /var/lib/preflux
COPY --from=build /opt/preflux /opt/preflux
ENV PATH=/opt/preflux/bin:$PATH \
    HOST=0.0.0.0 \
    PORT=8000 \
    PREFLUX_DATA_DIR=/var/lib/preflux \
    PREFLUX_CACHE_DIR=/var/lib/preflux/cache \
    PREFLUX_KUSTOMIZE=/opt/preflux/bin/kustomize \
    PREFLUX_HELM=/opt/preflux/bin/helm
USER 65532:65532
WORKDIR /var/lib/preflux
VOLUME ["/var/lib/preflux", "/tmp"]
EXPOSE 8000
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python", "-c", "import http.client, os; web = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT'])); web.request('GET', '/healthz'); raise SystemExit(web.getresponse().status != 200)"]
ENTRYPOINT ["preflux"]
CMD ["serve"]
