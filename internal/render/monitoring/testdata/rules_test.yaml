# For `promtool test rules`. Each case lists all the alerts that fire.
rule_files: [rules.yaml]
tests:
  - name: a healthy cluster with a reboot
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'up{job="etcd-c",member="b"}'
        values: '1+0x5 0+0x5 1+0x30'
      - series: 'etcd_server_leader_changes_seen_total{job="etcd-c",member="a"}'
        values: '1+0x5 2+0x35'
      - series: 'etcdgen_maintenance_lock_taken_timestamp_seconds{job="agent-c",member="a"}'
        values: '0+0x5 300+0x5 0+0x30'
      - series: 'etcdgen_certificate_expiry_timestamp_seconds{job="agent-c",member="a",certificate="peer"}'
        values: '9000000+0x40'
      - series: 'etcdgen_alarm_active{job="agent-c",member="a",alarm="NOSPACE"}'
        values: '0+0x40'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.008"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.016"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.032"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.064"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.512"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="1.024"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="+Inf"}'
        values: '0+100x30'
    promql_expr_test:
      - {expr: &firing 'count by (alertname, member) (ALERTS{alertstate="firing"})', eval_time: 11m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples: []
  - name: quorum is lost
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x5 0+0x30'
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EtcdNoQuorum"}', value: 1}
          - {labels: '{alertname="EtcdMemberDown", member="a"}', value: 1}
  - name: nothing can be scraped
    interval: 1m
    input_series:
      - series: 'up{job="etcd-c",member="a"}'
        values: '0+0x30'
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="EtcdNoQuorum"}', value: 1}
  - name: leaders change
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcd_server_leader_changes_seen_total{job="etcd-c",member="a"}'
        values: '0+1x30'
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="EtcdFrequentLeaderChanges"}', value: 1}
  - name: the database grows
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcd_mvcc_db_total_size_in_bytes{job="etcd-c",member="a"}'
        values: '70+1x40'
      - series: 'etcd_server_quota_backend_bytes{job="etcd-c",member="a"}'
        values: '100+0x40'
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EtcdDatabaseNearQuota", member="a"}', value: 1}
          - {labels: '{alertname="EtcdDatabaseAtQuota", member="a"}', value: 1}
  - name: there is no quota
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcd_mvcc_db_total_size_in_bytes{job="etcd-c",member="a"}'
        values: '70+0x40'
      - series: 'etcd_server_quota_backend_bytes{job="etcd-c",member="a"}'
        values: '0+0x40'
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
  - name: the disk is slow
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.008"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.016"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.032"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.064"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.512"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="1.024"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="+Inf"}'
        values: '0+100x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="0.008"}'
        values: '0+0x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="0.016"}'
        values: '0+0x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="0.032"}'
        values: '0+0x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="0.064"}'
        values: '0+100x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="0.512"}'
        values: '0+100x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="1.024"}'
        values: '0+100x30'
      - series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-c",member="a",le="+Inf"}'
        values: '0+100x30'
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EtcdSlowFsync", member="a"}', value: 1}
          - {labels: '{alertname="EtcdSlowCommit", member="a"}', value: 1}
  - name: the disk stalls
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.008"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.016"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.032"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.064"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="0.512"}'
        values: '0+0x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="1.024"}'
        values: '0+100x30'
      - series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-c",member="a",le="+Inf"}'
        values: '0+100x30'
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EtcdStalledFsync", member="a"}', value: 1}
  - name: an alarm is raised
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_alarm_active{job="agent-c",member="a",alarm="CORRUPT"}'
        values: '0+0x3 1+0x5'
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EtcdAlarm"}', value: 1}
  - name: a certificate has 20 days left
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_certificate_expiry_timestamp_seconds{job="agent-c",member="a",certificate="peer"}'
        values: '1728000+0x5'
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="EtcdCertificateExpiresSoon"}', value: 1}
  - name: a certificate has 5 days left
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_certificate_expiry_timestamp_seconds{job="agent-c",member="a",certificate="peer"}'
        values: '432000+0x5'
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="EtcdCertificateExpiresSoon"}', value: 1}
          - {labels: '{alertname="EtcdCertificateAboutToExpire"}', value: 1}
  - name: an agent is missing
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'up{job="agent-c",member="a"}'
        values: '0+0x30'
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EtcdAgentMissing", member="a"}', value: 1}
  - name: the lock is stuck
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_maintenance_lock_taken_timestamp_seconds{job="agent-c",member="a"}'
        values: '60+0x90'
    promql_expr_test:
      - {expr: *firing, eval_time: 50m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="EtcdMaintenanceLockStuck"}', value: 1}
  - name: a pause is forgotten
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_maintenance_paused{job="agent-c",member="a"}'
        values: '1+0x1600'
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: []}
      - expr: *firing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="EtcdMaintenancePaused"}', value: 1}
  - name: a defragmentation fails
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x1600'
      - series: 'etcdgen_defragmentations_total{job="agent-c",member="a",result="failure"}'
        values: '0+0x5 1+0x5'
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="EtcdDefragmentationFailed", member="a"}', value: 1}
  - name: a power cut has ended a defragmentation, and the next agent counts from zero
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x60'
      - series: 'etcdgen_defragmentations_total{job="agent-c",member="a",result="failure"}'
        values: '0+0x60'
      - series: 'etcdgen_last_action_timestamp_seconds{job="agent-c",member="a",action="defrag",result="failure",target="a"}'
        values: '-6600+0x60'
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EtcdDefragmentationFailed", member="a"}', value: 1}
      - {expr: *firing, eval_time: 15m, exp_samples: []}
  - name: a member is repaired, the repair of another fails, and the day passes
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x60'
      - series: 'etcdgen_last_action_timestamp_seconds{job="agent-c",member="a",action="repair",result="success",target="b"}'
        values: '-85800+0x60'
      - series: 'etcdgen_last_action_timestamp_seconds{job="agent-c",member="c",action="repair",result="failure",target="c"}'
        values: '-85800+0x60'
      - series: 'etcdgen_last_action_timestamp_seconds{job="agent-c",member="a",action="defrag",result="success",target="a"}'
        values: '0+0x60'
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EtcdMemberRepaired", target="b"}', value: 1}
          - {labels: '{alertname="EtcdRepairFailed", target="c"}', value: 1}
      - {expr: *firing, eval_time: 15m, exp_samples: []}
  - name: a disk fills up
    interval: 1m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x60'
      - series: 'etcdgen_data_disk_needed_bytes{job="agent-c",member="a"}'
        values: '500000000+0x60'
      - series: 'etcdgen_data_disk_free_bytes{job="agent-c",member="a"}'
        values: '900000000+0x15 400000000+0x20 100000000+0x20'
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EtcdDiskSpaceLow", member="a"}', value: 1}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="EtcdDiskSpaceLow", member="a"}', value: 1}
          - {labels: '{alertname="EtcdDiskAlmostFull", member="a"}', value: 1}
