# The image's configuration. Mount your own over /etc/spamd-filter/spamd.yaml, and keep `metrics`
# open to 127.0.0.1 for the health check. The networks are the ones that Docker and Podman make.
listen:
  milter: 0.0.0.0:7830
  metrics: 0.0.0.0:7831
milter:
  clients: [127.0.0.1, 172.16.0.0/12, 10.88.0.0/15]
metrics:
  clients: [127.0.0.1, 172.16.0.0/12, 10.88.0.0/15]
