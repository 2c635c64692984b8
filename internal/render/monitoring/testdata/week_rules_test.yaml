# For `promtool test rules`. These cases last over a week, which is slow to evaluate minute by minute.
rule_files: [rules.yaml]
evaluation_interval: 5m
tests:
  - name: an update waits
    interval: 5m
    input_series:
      - series: 'etcd_server_has_leader{job="etcd-c",member="a"}'
        values: '1+0x2400'
      - series: 'etcdgen_reboot_pending{job="agent-c",member="a"}'
        values: '1+0x2400'
    promql_expr_test:
      - {expr: &firing 'count by (alertname, member) (ALERTS{alertstate="firing"})', eval_time: 7d, exp_samples: []}
      - expr: *firing
        eval_time: 8d1h
        exp_samples:
          - {labels: '{alertname="EtcdRebootPending", member="a"}', value: 1}
