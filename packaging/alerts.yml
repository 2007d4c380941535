# Prometheus rules for `vmscope serve`. Add this file to rule_files in prometheus.yml.
groups:
  - name: vmscope
    rules:
      # A storm is when the governor closes the probes most, so the rate is taken over the time in
      # which they were live.
      - record: vmscope:exits:rate5m
        expr: >
          sum without (opcode) (rate(vmscope_exits_total[5m]))
          / ignoring (reason, command) group_left ()
          (rate(vmscope_covered_seconds_total{command="exits"}[5m]) > 0)
      - alert: VmscopeExitStorm
        expr: vmscope:exits:rate5m > 10000
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ if $labels.pid }}PID {{ $labels.pid }}{{ else }}{{ $labels.service }}{{ end }}
            leaves JIT code {{ $value | humanize }} times a second
          description: >-
            Run `vmscope exits {{ if $labels.pid }}-p {{ $labels.pid }}{{ else }}--cgroup PATH{{ end }}
            -d 10` on {{ $labels.instance }}.
