# For `promtool test rules`. Samples are a minute apart. A case without exp_alerts expects silence.
# Replica a has the fault, and b comes close or is sound.
rule_files: [../helm/stampede/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a check that failed before the first scrape is remembered past a restart
    interval: 1m
    input_series:
      - {series: 'stampede_fault_checks_failed_total{instance="a"}', values: 1 1 0x70}
      - {series: 'stampede_fault_checks_failed_total{instance="b"}', values: 0x70}
    alert_rule_test:
      - alertname: StampedeCheckFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a computed a wrong result, and withheld it."}
      - {alertname: StampedeCheckFailed, eval_time: 65m}

  - name: an engine that one scrape saw lost
    interval: 1m
    input_series:
      - {series: 'stampede_engine_healthy{instance="a",engine="gpu"}', values: 1 1 0 1x10}
      - {series: 'stampede_engine_healthy{instance="a",engine="cpu"}', values: 1x13}
    alert_rule_test:
      - {alertname: StampedeEngineDown, eval_time: 1m}
      - alertname: StampedeEngineDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, engine: gpu, severity: critical}
            exp_annotations: {summary: a lost its gpu engine.}

  - name: a restart between scrapes
    interval: 1m
    input_series:
      - {series: 'stampede_batch_size_count{instance="a",engine="gpu"}', values: 100 200 300 5 105}
      - {series: 'stampede_batch_size_count{instance="b",engine="gpu"}', values: 0+100x4}
    alert_rule_test:
      - {alertname: StampedeRestarted, eval_time: 2m}
      - alertname: StampedeRestarted
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a restarted.}

  - name: one replica goes, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="stampede",instance="a"}', values: 1 0x10}
      - {series: 'up{job="stampede",instance="b"}', values: 1x5 stale}
      - {series: 'up{job="other",instance="c"}', values: 0x4 1x6}
    alert_rule_test:
      - {alertname: StampedeReplicaDown, eval_time: 2m}
      - alertname: StampedeReplicaDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: stampede, instance: a, severity: warning}
            exp_annotations: {summary: a does not answer.}
      - {alertname: StampedeNoReplicas, eval_time: 7m}
      - alertname: StampedeNoReplicas
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers.}

  - name: refusals of 2% and of 0.5% over both ports, and invalid signatures and quotas are none
    interval: 30s
    input_series:
      - {series: 'stampede_requests_total{instance="a",protocol="grpc",method="Sign",code="OK"}', values: 0+980x20}
      - {series: 'stampede_requests_total{instance="a",protocol="vault",method="Sign",code="RESOURCE_EXHAUSTED"}', values: 0+20x20}
      - {series: 'stampede_requests_total{instance="b",protocol="grpc",method="Sign",code="OK"}', values: 0+495x20}
      - {series: 'stampede_requests_total{instance="b",protocol="vault",method="Verify",code="INVALID_ARGUMENT"}', values: 0+500x20}
      - {series: 'stampede_requests_total{instance="b",protocol="vault",method="Sign",code="RESOURCE_EXHAUSTED"}', values: 0+5x20}
      - {series: 'stampede_refused_requests_total{instance="a",reason="queue_full"}', values: 0+20x20}
      - {series: 'stampede_refused_requests_total{instance="b",reason="queue_full"}', values: 0+5x20}
      - {series: 'stampede_requests_total{instance="c",protocol="grpc",method="Sign",code="RESOURCE_EXHAUSTED"}', values: 0+900x20}
      - {series: 'stampede_refused_requests_total{instance="c",reason="queue_full"}', values: 0+0x20}
      - {series: 'stampede_refused_requests_total{instance="c",reason="quota"}', values: 0+900x20}
    alert_rule_test:
      - {alertname: StampedeRefusingCalls, eval_time: 4m}
      - alertname: StampedeRefusingCalls
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a refuses over 1% of calls for lack of room.}

  - name: 2% and 0.5% of operations are slow, and neither listing keys nor verifying counts
    interval: 1m
    input_series:
      - {series: 'stampede_request_duration_seconds_bucket{instance="a",protocol="grpc",method="BatchSign",le="0.1"}', values: 0+980x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="a",protocol="grpc",method="BatchSign",le="0.25"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="a",protocol="grpc",method="BatchSign",le="+Inf"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="vault",method="Decrypt",le="0.1"}', values: 0+995x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="vault",method="Decrypt",le="0.25"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="vault",method="Decrypt",le="+Inf"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="ListKeys",le="0.1"}', values: 0x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="ListKeys",le="0.25"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="ListKeys",le="+Inf"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="BatchVerify",le="0.1"}', values: 0x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="BatchVerify",le="0.25"}', values: 0+1000x15}
      - {series: 'stampede_request_duration_seconds_bucket{instance="b",protocol="grpc",method="BatchVerify",le="+Inf"}', values: 0+1000x15}
    alert_rule_test:
      - {alertname: StampedeSlowCalls, eval_time: 9m}
      - alertname: StampedeSlowCalls
        eval_time: 14m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The p99 latency of a is over 100 ms.}

  - name: a refused access file
    interval: 1m
    input_series:
      - {series: 'stampede_reload_failures_total{instance="a",source="access"}', values: 0 0 1x70}
      - {series: 'stampede_reload_failures_total{instance="a",source="tls"}', values: 0x72}
    alert_rule_test:
      - alertname: StampedeReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, source: access, severity: warning}
            exp_annotations: {summary: a refused a change to its access files.}
      - {alertname: StampedeReloadFailed, eval_time: 65m}

  - name: a key stays in error until it is mended
    interval: 1m
    input_series:
      - {series: 'stampede_keys_in_error{instance="a"}', values: 1x8 0}
      - {series: 'stampede_keys_in_error{instance="b"}', values: 0x4 1x4 0}
    alert_rule_test:
      - alertname: StampedeKeysInError
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a has a bad key file, which may stop its next start."}
      - {alertname: StampedeKeysInError, eval_time: 9m}

  - name: an audit log that one scrape saw blocked
    interval: 1m
    input_series:
      - {series: 'stampede_audit_blocked{instance="a"}', values: 0x9 1 0x10}
      - {series: 'stampede_audit_blocked{instance="b"}', values: 0x21}
    alert_rule_test:
      - {alertname: StampedeAuditBlocked, eval_time: 9m}
      - alertname: StampedeAuditBlocked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a refuses operations, since its audit log is not being written."}
      - {alertname: StampedeAuditBlocked, eval_time: 17m}

  - name: a certificate with 7 days and 10 minutes left
    interval: 1m
    input_series:
      - {series: 'stampede_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 605400x30}
    alert_rule_test:
      - {alertname: StampedeCertificateExpiring, eval_time: 19m}
      - alertname: StampedeCertificateExpiring
        eval_time: 22m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The TLS certificate of a has under 7 days left.}

  - name: an engine at 96%, and one at 94%
    interval: 1m
    input_series:
      - {series: 'stampede_engine_utilization{instance="a",engine="gpu"}', values: 0.96x30}
      - {series: 'stampede_engine_utilization{instance="b",engine="gpu"}', values: 0.94x30}
    alert_rule_test:
      - {alertname: StampedeLittleHeadroom, eval_time: 19m}
      - alertname: StampedeLittleHeadroom
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: a, engine: gpu, severity: warning}
            exp_annotations: {summary: The gpu engine of a is over 95% used.}

  - name: an identity that mostly fails, and one that often does
    interval: 1m
    input_series:
      - {series: 'stampede_identity_operations_total{identity="a",outcome="failed"}', values: 0+60x30}
      - {series: 'stampede_identity_operations_total{identity="a",outcome="ok"}', values: 0+40x30}
      - {series: 'stampede_identity_operations_total{identity="b",outcome="failed"}', values: 0+40x30}
      - {series: 'stampede_identity_operations_total{identity="b",outcome="ok"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: StampedeIdentityFailing, eval_time: 14m}
      - alertname: StampedeIdentityFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {identity: a, severity: info}
            exp_annotations: {summary: Most operations of a fail.}

  - name: a replica that is short of descriptors, and another job that is
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="stampede",instance="a"}', values: 950x10}
      - {series: 'process_max_fds{job="stampede",instance="a"}', values: 1000x10}
      - {series: 'process_open_fds{job="other",instance="b"}', values: 950x10}
      - {series: 'process_max_fds{job="other",instance="b"}', values: 1000x10}
    alert_rule_test:
      - {alertname: StampedeFewDescriptors, eval_time: 4m}
      - alertname: StampedeFewDescriptors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: stampede, instance: a, severity: warning}
            exp_annotations: {summary: a has used 90% of its file descriptors.}

  - name: a primary that turns two
    interval: 1m
    input_series:
      - {series: 'stampede_oldest_primary_age_seconds{instance="a"}', values: 63071700+60x10}
    alert_rule_test:
      - {alertname: StampedeRotationDue, eval_time: 5m}
      - alertname: StampedeRotationDue
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: Some key's primary version is over two years old.}
