rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'riskforest_ready', values: '1x20 0x20' }
      - { series: 'riskforest_requests_total{status="200"}', values: '0+10x40' }
      - { series: 'riskforest_requests_total{status="503"}', values: '0x20 0+10x20' }
      - { series: 'riskforest_patients_total{model="m"}', values: '0+10x40' }
      - { series: 'riskforest_field_out_of_range_total{model="m",field="f"}', values: '0x20 0+10x20' }
      - { series: 'riskforest_risk_percentile_count{model="m"}', values: '0+10x40' }
      - { series: 'riskforest_risk_percentile_sum{model="m"}', values: '0+500x20 10990+990x19' }
    promql_expr_test:
      - { expr: 'count(ALERTS)', eval_time: 20m, exp_samples: [] }
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 40m, exp_samples: [{ labels: '{}', value: 4 }] }
