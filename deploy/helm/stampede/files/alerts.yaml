# Compose and the chart both load this file. docs/runbook.md says what to do about each alert.
groups:
  - name: stampede
    rules:
      # Not increase(), which would miss a failure before the first scrape.
      - alert: StampedeCheckFailed
        expr: max_over_time(stampede_fault_checks_failed_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} computed a wrong result, and withheld it."

      - alert: StampedeEngineDown
        expr: min_over_time(stampede_engine_healthy[15m]) == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lost its {{ $labels.engine }} engine."

      # A server exits when it loses an engine, often between scrapes. The next three see that.
      - alert: StampedeRestarted
        expr: sum without (engine) (resets(stampede_batch_size_count[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted."

      - alert: StampedeReplicaDown
        expr: up{job="stampede"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: StampedeNoReplicas
        expr: absent(up{job="stampede"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers.

      # A caller that is held to its quota is no fault of the server's.
      - alert: StampedeRefusingCalls
        expr: >-
          sum without (reason) (rate(stampede_refused_requests_total{reason="queue_full"}[2m]))
          / sum without (protocol, method, code) (rate(stampede_requests_total[2m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses over 1% of calls for lack of room."

      - alert: StampedeLittleHeadroom
        expr: avg_over_time(stampede_engine_utilization[10m]) > 0.95
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.engine }} engine of {{ $labels.instance }} is over 95% used."

      # Only with --usage-metrics.
      - alert: StampedeIdentityFailing
        expr: >-
          sum by (identity) (rate(stampede_identity_operations_total{outcome="failed"}[5m]))
          / sum by (identity) (rate(stampede_identity_operations_total[5m])) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Most operations of {{ $labels.identity }} fail."

      - alert: StampedeFewDescriptors
        expr: process_open_fds{job="stampede"} / process_max_fds{job="stampede"} > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used 90% of its file descriptors."

      # Verifying and encrypting give way to other work, so they may be slow.
      - alert: StampedeSlowCalls
        expr: >-
          histogram_quantile(0.99, sum without (protocol, method)
          (rate(stampede_request_duration_seconds_bucket{method=~".*(Sign|Decrypt)"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of {{ $labels.instance }} is over 100 ms."

      - alert: StampedeReloadFailed
        expr: increase(stampede_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a change to its {{ $labels.source }} files."

      - alert: StampedeKeysInError
        expr: stampede_keys_in_error > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a bad key file, which may stop its next start."

      - alert: StampedeRotationDue
        expr: max(stampede_oldest_primary_age_seconds) > 2 * 365 * 86400
        labels: {severity: info}
        annotations:
          summary: Some key's primary version is over two years old.

      - alert: StampedeAuditBlocked
        expr: max_over_time(stampede_audit_blocked[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses operations, since its audit log is not being written."

      - alert: StampedeCertificateExpiring
        expr: stampede_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} has under 7 days left."
