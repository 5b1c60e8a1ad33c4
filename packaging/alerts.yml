groups:
  - name: allocbpf
    rules:
      - alert: ProcessKeepsGrowing
        expr: allocbpf_growing_processes > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.process }} on {{ $labels.instance }} has grown for an hour"
          description: "/processes has its pid, and /report?pid=N its stacks."

      - alert: ProcessNearsItsMemoryLimit
        expr: allocbpf_time_to_limit_seconds < 1800
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.process }} on {{ $labels.instance }} will run out of memory within half an hour"
          description: "/processes has its pid, and /report?pid=N its stacks."

      - alert: ProcessKilledUnderMemoryPressure
        expr: increase(allocbpf_deaths_total{cause="pressure"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A process on {{ $labels.instance }} was killed while memory was short"
          description: "Run allocbpf report on the latest *-ended-* file in the state directory."

      - alert: ProcessOomKilled
        expr: increase(allocbpf_deaths_total{cause="oom"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The OOM killer has killed a process on {{ $labels.instance }}"
          description: "Run allocbpf report on the latest *-oom-* file in the state directory."

      - alert: AllocbpfLosesEvents
        expr: increase(allocbpf_lost_total{reason=~"events|processes"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "allocbpf on {{ $labels.instance }} keeps losing {{ $labels.reason }}"
          description: "Its profiles may miss leaks or show false ones. Raise max-memory."

      - alert: AllocbpfCannotSave
        expr: increase(allocbpf_failed_profiles_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "allocbpf on {{ $labels.instance }} could not save a profile"
          description: "Its log has the cause."

      - alert: AllocbpfReloadFailed
        expr: allocbpf_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The configuration of allocbpf on {{ $labels.instance }} has a mistake"
          description: "Its log names the line. It runs on, but would not start again."

      - alert: AllocbpfDown
        expr: up{job="allocbpf"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "allocbpf on {{ $labels.instance }} does not answer"
          description: "See systemctl status allocbpf."
