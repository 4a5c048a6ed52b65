# A signer on one GPU with a generated key, Prometheus and Grafana. Add cpu.yaml to do without the GPU.
# Callers mount the volume `socket` and join group 65532. Before Docker 28 the local network can reach
# even a port that is published on loopback, so the only one is Grafana's, which can change nothing.
name: stampede

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-stampede: &stampede
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true

services:
  keygen:
    <<: *stampede
    # A second keygen would add a version at every start.
    entrypoint: [sh, -c, "test -e /keys/demo.pem || stampede keygen demo --keys /keys"]
    network_mode: none
    volumes: ["keys:/keys"]

  server:
    <<: *stampede
    command:
      - --keys=/keys
      - --listen=unix:/run/stampede/grpc.sock
      - --vault-listen=unix:/run/stampede/vault.sock
      - --http-listen=0.0.0.0:9464
      - --engine=gpu
    depends_on:
      keygen: {condition: service_completed_successfully}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, stampede, keys, --server=unix:/run/stampede/grpc.sock, --timeout=5s]
      interval: 10s
      start_period: 1m
    restart: unless-stopped
    stop_grace_period: 30s # The server is gone within 25 s.
    ulimits: {memlock: 1073741824} # Keys are locked in memory.
    volumes: ["keys:/keys:ro", "socket:/run/stampede"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/stampede/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # Anyone may look, and there is no account that could change anything.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stampede.json
      # It calls nobody but Prometheus.
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/stampede.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/stampede.yaml:ro
      - ../helm/stampede/files/dashboard.json:/etc/grafana/dashboards/stampede.json:ro

volumes:
  keys:
  metrics:
  socket:
