# Alerts on the metrics of `kafsck verify --format prometheus`. See monitoring.md.
groups:
  - name: kafsck
    rules:
      - alert: KafkaLogDamaged
        expr: kafsck_verify_findings{severity="error"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.log_dir }} on {{ $labels.instance }} is damaged"
          description: Run kafsck verify there before the broker is next started.

      - alert: KafkaRestartUnsafe
        expr: max without (outcome, start) (kafsck_verify_forecast_findings{outcome=~"loses-data|refuses-start"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "A start on {{ $labels.log_dir }} on {{ $labels.instance }} may fail or delete records"
          description: Keep this broker out of rolling restarts until kafsck repair has mended it.

      - alert: KafkaLogNeedsAttention
        expr: kafsck_verify_findings{severity="warning"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.log_dir }} on {{ $labels.instance }} has damage that the broker heals or tolerates"

      - alert: KafsckFailed
        expr: kafsck_verify_failed == 1
        labels:
          severity: warning
        annotations:
          summary: "kafsck could not read everything on {{ $labels.instance }}"
          description: The job's stderr names the files.

      # For a nightly run with --modified-since or --quick, and a weekly one without.
      - alert: KafsckStale
        expr: >
          time() - kafsck_verify_timestamp_seconds{scope=~"recent|quick"} > 2 * 86400
          or time() - kafsck_verify_timestamp_seconds > 8 * 86400
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.scope }} check on {{ $labels.instance }} is overdue"
