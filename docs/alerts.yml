# Prometheus alerting rules for programs that run ioloop's debug server.
groups:
  - name: ioloop
    rules:
      - alert: IOLoopStuck
        expr: ioloop_current_stretch_seconds > 5
        labels:
          severity: page
        annotations:
          summary: The loop has not polled for over 5 seconds. Its debug page shows where it is.
      - alert: IOLoopUnreachable
        expr: up == 0 and on (job, instance) last_over_time(ioloop_timers[1h])
        for: 2m
        labels:
          severity: page
        annotations:
          summary: The debug server does not answer. The process is gone, stopped or unreachable.
      - alert: IOLoopStalling
        expr: rate(ioloop_stall_seconds_total[5m]) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Stalls block the loop for over 1% of the time. Its debug page lists them.
      - alert: IOLoopSaturated
        expr: rate(ioloop_busy_seconds_total[5m]) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The loop is busy for over 90% of the time.
