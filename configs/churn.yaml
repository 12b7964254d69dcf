# Three models whose predictions are already in a file. Nothing is fitted.
title: Customer churn
description: >-
  Three models are compared from a file of their predictions, overall and by region, plan, age and month. The
  data is synthetic.

datasets:                             # made up by data/make_churn.py
  customers:
    path: data/synthetic_churn.csv
    target: churned                   # 1 is the positive class unless `positive` says otherwise
    id: customer                      # pairs the rows from one run to the next
    slices:
      - region
      - plan
      - {column: age, bins: [30, 60]}
      - {column: scored_on, every: month}

models:
  production: {score: p_production}   # the first model is the one the others are compared with
  challenger: {score: p_challenger, threshold: 0.4}
  rule_of_thumb: {prediction: rule_of_thumb}

report:
  examples: [customer, region, plan, age, support_calls]   # shown beside the most confident errors
