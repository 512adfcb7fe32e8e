groups:
  - name: riskforest
    rules:
      - alert: RiskforestNotReady
        expr: riskforest_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "A replica cannot write its audit log, so it gives no predictions." }
      - alert: RiskforestFailing
        expr: sum(rate(riskforest_requests_total{status=~"5.."}[5m])) / sum(rate(riskforest_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "More than one request in twenty fails." }
      - alert: RiskforestFieldOutOfRange
        expr: >
          sum by (model, field) (increase(riskforest_field_out_of_range_total[1d]))
          / on (model) group_left () (sum by (model) (increase(riskforest_patients_total[1d])) > 100) > 0.2
        labels: { severity: warning }
        annotations: { summary: "A field is often outside its training range. Its unit may have changed." }
      - alert: RiskforestRisksShifted
        expr: >
          abs(sum by (model) (increase(riskforest_risk_percentile_sum[1d]))
          / (sum by (model) (increase(riskforest_risk_percentile_count[1d])) > 100) - 50) > 20
        labels: { severity: warning }
        annotations: { summary: "Risks are far from those of the training cohort. Run `audit review`." }
