# For `promtool test rules`: which of the shipped alerts fire, and when.
rule_files:
  - ../../packaging/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: allocbpf_growing_processes{process="shopd"}
        values: 1x70
      - series: allocbpf_growing_processes{process="warming"}
        values: 1x30 0x40
      - series: allocbpf_time_to_limit_seconds{process="shopd"}
        values: 5000-60x70
      - series: allocbpf_time_to_limit_seconds{process="warming"}
        values: 9999x19 60 9999x50
      - series: allocbpf_deaths_total{cause="pressure"}
        values: 0x60 1x10
      - series: allocbpf_deaths_total{cause="oom"}
        values: 0x60 1x10
      - series: allocbpf_deaths_total{cause="crash"}
        values: 0+1x70
      - series: allocbpf_lost_total{reason="events"}
        values: 0+5x70
      - series: allocbpf_lost_total{reason="evicted_stacks"}
        values: 0+5x70
      - series: allocbpf_failed_profiles_total
        values: 0x60 1x10
      - series: allocbpf_config_last_reload_successful
        values: 1x40 0x30
      - series: up{job="allocbpf"}
        values: 1x40 0x30
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="ProcessKeepsGrowing"}', value: 1}
          - {labels: '{alertname="ProcessNearsItsMemoryLimit"}', value: 1}
          - {labels: '{alertname="ProcessKilledUnderMemoryPressure"}', value: 1}
          - {labels: '{alertname="ProcessOomKilled"}', value: 1}
          - {labels: '{alertname="AllocbpfLosesEvents"}', value: 1}
          - {labels: '{alertname="AllocbpfCannotSave"}', value: 1}
          - {labels: '{alertname="AllocbpfReloadFailed"}', value: 1}
          - {labels: '{alertname="AllocbpfDown"}', value: 1}
