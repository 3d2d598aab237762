rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a sound daemon raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="spamd"}', values: 1x120}
      - {series: spamd_workers, values: 2x120}
      - {series: spamd_model_loaded, values: 1x120}
      - {series: 'spamd_unscored_total{reason="authenticated"}', values: 0+10x120}
      - {series: 'spamd_training_last_result{result="failed"}', values: 0x120}
      - {series: spamd_training_up_to_date_timestamp_seconds, values: 0+60x120}
      - {series: spamd_store_up, values: 1x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="spamd"}', values: 0x120}
      - {series: spamd_model_loaded, values: 0x120}
      - {series: 'spamd_unscored_total{reason="error"}', values: 0+1x120}
      - {series: spamd_worker_restarts_total, values: 0+1x120}
      - {series: spamd_connections_refused_total, values: 0+1x120}
      - {series: 'spamd_verdict_seconds_bucket{le="1.0"}', values: 0+1x120}
      - {series: 'spamd_verdict_seconds_bucket{le="5.0"}', values: 0+10x120}
      - {series: 'spamd_verdict_seconds_bucket{le="+Inf"}', values: 0+10x120}
      - {series: spamd_last_reload_failed, values: 1x120}
      - {series: spamd_training_up_to_date_timestamp_seconds, values: -100000x120}
      - {series: 'spamd_training_last_result{result="refused"}', values: 1x120}
      - {series: spamd_store_up, values: 0x120}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 2h
        exp_samples: [{labels: "{}", value: 10}]
