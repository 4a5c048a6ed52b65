# Laid over compose.yaml on a machine with no GPU.
services:
  server:
    command:
      - --keys=/keys
      - --listen=unix:/run/stampede/grpc.sock
      - --vault-listen=unix:/run/stampede/vault.sock
      - --http-listen=0.0.0.0:9464
      - --engine=cpu
    deploy: !reset null
