# What a reviewer asks after the leaderboard: are groups treated alike, and where is each model weak?
title: Churn model review
description: >-
  A review asks whether two models treat groups alike, and searches for the segments where each is weak. The
  data is synthetic.

datasets:                             # made up by data/make_churn.py
  customers:
    path: data/synthetic_churn.csv
    target: churned
    id: customer

models:
  production: {score: p_production, threshold: 0.4}
  challenger: {score: p_challenger, threshold: 0.4}

metrics: [roc_auc, gini, recall, precision, selection_rate]

analyses:
  - fairness:
      groups: [region, {column: age, bins: [30, 60]}]
      reference: north                # for age, the largest group
      min_ratio: 0.8                  # the four-fifths rule
  - weak_slices:
      columns: [region, plan, age, support_calls, scored_on]

gates:
  - {analysis: fairness, model: production}
  - {analysis: weak_slices, severity: warn}
