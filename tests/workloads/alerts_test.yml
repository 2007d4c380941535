# For `promtool test rules`. Both processes show 1,000 exits a second, but the probes of PID 2 are
# live for only a twentieth of the time.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: vmscope_exits_total{instance="web", pid="1", reason="type", opcode="ADD"}
        values: 0+60000x20
      - series: vmscope_covered_seconds_total{instance="web", pid="1", command="exits"}
        values: 0+60x20
      - series: vmscope_exits_total{instance="web", pid="2", opcode="opt_plus"}
        values: 0+60000x20
      - series: vmscope_covered_seconds_total{instance="web", pid="2", command="exits"}
        values: 0+3x20
    alert_rule_test:
      - eval_time: 3m
        alertname: VmscopeExitStorm
      - eval_time: 15m
        alertname: VmscopeExitStorm
        exp_alerts:
          - exp_labels: {severity: warning, instance: web, pid: "2"}
            exp_annotations:
              summary: PID 2 leaves JIT code 20k times a second
              description: Run `vmscope exits -p 2 -d 10` on web.
