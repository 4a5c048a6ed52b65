image:
  repository: stampede
  tag: "" # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets.

replicas: 2

# gpu, or auto, which also gives the CPU a trickle. With either, a pod without its GPUs exits.
# cpu asks for no GPU, and ignores the next section.
engine: gpu
gpu:
  count: 1
  resource: nvidia.com/gpu # Or a MIG slice, such as nvidia.com/mig-3g.40gb.
  runtimeClassName: nvidia # Empty where the cluster has no such class.
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# Secrets that you create. The server follows changes to them without a restart.
secrets:
  keys: [stampede-keys] # Each is a key folder, of up to 1 MiB.
  tls: stampede-tls # Holds tls.crt and tls.key.
  clientCa: stampede-client-ca # Holds ca.crt. If empty, callers need tokens.
  access: stampede-access # Holds access.yaml.

# Vault's Transit API, on port 8200 of a Service of its own, whose name ends in -vault.
# It has the gRPC port's TLS and access rules.
vault:
  enabled: false
  mount: transit # The path under /v1/.

# Drops TLS and the access rules: whoever reaches either port can use every key.
insecure: false

bindAddress: 0.0.0.0 # "[::]" for IPv6.
extraArgs: [] # Such as --usage-metrics=100.
env: {} # Such as OTEL_EXPORTER_OTLP_ENDPOINT.
# Gives the pods a service account's token, with which they can fetch this cluster's keys for JWTs.
mountServiceAccountToken: false

# How long a stopping pod serves on after it leaves DNS. The grace period follows from it. The cluster
# may cache an answer for 30 s, and a gRPC client leaves 30 s between look-ups, so with 60 or less a
# client can be left with only dead addresses.
drainSeconds: 65
# How long a new pod must stay ready before a rollout goes on. A node's drain does not wait for it.
minReadySeconds: 10
# How long a pod may take to load its keys.
startupSeconds: 300

# There is no CPU limit, since throttling would stall whole batches.
resources:
  requests: {cpu: 4, memory: 1Gi}
  limits: {memory: 3Gi}

nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}

# Who may connect, as NetworkPolicy peers.
networkPolicy:
  enabled: true
  grpcFrom: # The Vault port admits these too.
    - podSelector: {} # This namespace.
  httpFrom:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # NetworkPolicy rules for where the pods may connect: an issuer of JWTs, a collector, and DNS.
  egress: []

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}

# The first two need the Prometheus Operator. The labels are those by which each is selected.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
