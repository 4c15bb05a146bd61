# For `serve run serve/config.yaml` and `serve deploy serve/config.yaml`.
# `args` are the settings of `protpair serve`: see docs/serving.md.
http_options:
  # Serve's own default is every interface. Any other host than loopback needs PROTPAIR_API_KEY in
  # the cluster's environment, or `behind_gateway: true` below.
  host: 127.0.0.1
  port: 8000

applications:
  - name: protpair
    route_prefix: /
    import_path: protpair.serving.app:build
    args:
      ppi: models:/protpair-ppi@champion
      sip: models:/protpair-sip@champion
      # After moving an alias, raise this and deploy again.
      revision: "1"
      min_replicas: 1
      max_replicas: 8
