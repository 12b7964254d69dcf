# What a reviewer asks after the leaderboard: are groups treated alike, where is each model weak, and what
# does it rely on?
title: Churn model review
description: >-
  A review asks whether two models treat groups alike, where each is weak, and which features they rely on. The
  data is synthetic.

plugins: [data/churn_models.py]       # importance needs models that it can call

datasets:                             # made up by data/make_churn.py
  customers:
    path: data/synthetic_review.csv
    target: churned
    id: customer
    features: [plan, age, support_calls, idleness, discontent]

models:
  production: {function: churn_models.production, threshold: 0.4}
  challenger: {function: churn_models.challenger, threshold: 0.4}

metrics: [roc_auc, gini, recall, precision, selection_rate]

analyses:
  - fairness:
      groups: [region, {column: age, bins: [30, 60]}]
      reference: north                # for age, the largest group
      min_ratio: 0.8                  # the four-fifths rule
  - weak_slices:
      columns: [region, plan, age, support_calls]
  - importance

gates:
  - {analysis: fairness, model: production}
  - {analysis: weak_slices, severity: warn}
