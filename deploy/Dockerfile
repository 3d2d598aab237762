# From the top of the checkout: docker build -f deploy/Dockerfile -t spamd .
ARG BASE=debian:12-slim

FROM $BASE AS python
RUN apt-get update && apt-get install -y --no-install-recommends python3 ca-certificates \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv python3-dev gcc
COPY . /source
RUN python3 -m venv /opt/spamd-filter && /opt/spamd-filter/bin/pip install --no-cache-dir /source

FROM python
COPY --from=build /opt/spamd-filter /opt/spamd-filter
COPY deploy/container.yaml /etc/spamd-filter/spamd.yaml
RUN groupadd --gid 7830 spamd-filter \
    && useradd --uid 7830 --gid 7830 --no-create-home --shell /usr/sbin/nologin spamd-filter \
    && install -d -o spamd-filter -g spamd-filter -m 750 /var/lib/spamd-filter
ENV PATH=/opt/spamd-filter/bin:$PATH
USER 7830:7830
VOLUME /var/lib/spamd-filter
EXPOSE 7830 7831
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 7831); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["spamd"]
CMD ["serve"]
