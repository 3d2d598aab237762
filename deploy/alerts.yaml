# Prometheus alert rules. They expect the daemons to be scraped as the job "spamd".
groups:
  - name: spamd
    rules:
      - alert: SpamdDown
        expr: up{job="spamd"} == 0 or spamd_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} filters no mail. Run: spamd-filter check"
      - alert: SpamdHasNoModel
        expr: spamd_model_loaded == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} passes mail unscored. Run: spamd-filter status"
      - alert: SpamdScoringFails
        expr: >-
          increase(spamd_unscored_total{reason="error"}[15m]) > 3
          or sum without (reason) (increase(spamd_partly_read_total{reason!="budget"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Scoring fails on {{ $labels.instance }}. See its log."
      - alert: SpamdWorkersDie
        expr: increase(spamd_worker_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Workers die or hang on {{ $labels.instance }}. See its log."
      - alert: SpamdRefusesConnections
        expr: increase(spamd_connections_refused_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at a limit. See its log."
      - alert: SpamdIsSlow
        expr: histogram_quantile(0.99, rate(spamd_verdict_seconds_bucket[15m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Verdicts take over a second on {{ $labels.instance }}."
      - alert: SpamdReloadFailed
        expr: spamd_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps an old model or configuration. Run: spamd-filter check"
      - alert: SpamdTrainingIsStale
        expr: abs(time() - spamd_training_up_to_date_timestamp_seconds) > 25 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has learnt nothing for a day. Run: spamd-filter status"
      - alert: SpamdTrainingFails
        expr: spamd_training_last_result{result=~"failed|refused"} == 1
        for: 1h
        keep_firing_for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Training on {{ $labels.instance }} publishes nothing. Run: spamd-filter status"
      - alert: SpamdSharingFails
        expr: spamd_store_up == 0 or spamd_training_sharing_failed == 1 or increase(spamd_store_models_refused_total[1h]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Models do not pass between the store and {{ $labels.instance }}. Run: spamd-filter check"
