# From the top of the checkout: docker build -f docker/Dockerfile -t benchlake .
FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY LICENSE README.md pyproject.toml requirements.lock setup.cfg ./
# benchlake/ has links to dash_app/, etl/ and models/.
COPY benchlake benchlake
COPY dash_app dash_app
# dash_app/manual_pages is a link to docs/.
COPY docs docs
COPY etl etl
COPY models models
RUN python -m venv /opt/benchlake && /opt/benchlake/bin/pip install --constraint requirements.lock ".[notify]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /data benchlake
COPY --from=build /opt/benchlake /opt/benchlake
ENV PATH=/opt/benchlake/bin:$PATH
USER 10001:10001
WORKDIR /data
EXPOSE 8050
HEALTHCHECK --interval=30s --timeout=10s --start-period=120s \
    CMD ["python", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', 8050); c.request('GET', os.getenv('SCRIPT_NAME', '').rstrip('/') + '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["benchlake"]
CMD ["serve", "--host", "0.0.0.0"]
