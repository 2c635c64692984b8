# For `promtool test rules`. Time starts at 0, so a timestamp that keeps up grows by 60 a minute.
rule_files: [rules.yaml]
tests:
  - name: one agent takes over from another
    interval: 1m
    input_series:
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+60x10 600+0x60'
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="b"}'
        values: '0+0x11 720+60x60'
      - series: 'etcdgen_backup_snapshot_timestamp_seconds{job="agent-c",member="a"}'
        values: '1+0x70'
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 1h, exp_samples: []}
  - name: the uploads stop
    interval: 1m
    input_series:
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+60x10 600+0x60'
    promql_expr_test:
      - {expr: *firing, eval_time: 24m, exp_samples: []}
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - {labels: '{alertname="EtcdBackupsBehind"}', value: 1}
  - name: no agent answers
    interval: 1m
    input_series:
      - series: 'up{job="agent-c",member="a"}'
        values: '0+0x30'
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EtcdBackupsBehind"}', value: 1}
  - name: changes arrive, and snapshots do not
    interval: 1m
    input_series:
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+60x200'
      - series: 'etcdgen_backup_snapshot_timestamp_seconds{job="agent-c",member="a"}'
        values: '1+0x200'
    promql_expr_test:
      - {expr: *firing, eval_time: 2h, exp_samples: []}
      - expr: *firing
        eval_time: 2h20m
        exp_samples:
          - {labels: '{alertname="EtcdBackupSnapshotOld"}', value: 1}
  - name: the uploads stop, and one clock was a day ahead
    interval: 1m
    input_series:
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+60x10 600+0x60'
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="b"}'
        values: '86400+0x70'
    promql_expr_test:
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - {labels: '{alertname="EtcdBackupsBehind"}', value: 1}
  - name: a member's own snapshot fails, and the next succeeds
    interval: 1m
    input_series:
      - series: 'etcdgen_backup_safe_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+60x30'
      - series: 'etcdgen_local_snapshot_failed{job="agent-c",member="a"}'
        values: '0+0x5 1+0x10 0+0x10'
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EtcdLocalSnapshotFailed"}', value: 1}
      - {expr: *firing, eval_time: 20m, exp_samples: []}
