# Watches a live model whose labels come three weeks late. One of its inputs shifts in week 47.
#   evalreport run configs/monitoring.yaml
title: Churn model, live
description: >-
  A live model is watched week by week while its labels come late, and one of its inputs drifts. The data is
  synthetic.

datasets:                             # made up by data/make_live.py
  live:
    path: data/synthetic_live_scored.csv
    id: customer
    target: {path: data/synthetic_live_outcomes.csv, column: churned}   # joined on the id
    missing: pending                  # a row stays while it waits for its label
    # With real data, add `max_age: 3d`, so that the run fails when no new rows arrive.
    time: {column: scored_on, every: week, last: 26}
    slices: [plan]
  holdout: {path: data/synthetic_live_holdout.csv, target: churned}

models:
  production: {score: p_churn}

metrics: [roc_auc, accuracy, precision, recall, selection_rate]

analyses:
  - drift: {reference: holdout}
  - estimate: {reference: holdout}

gates:
  # The newest week that has labels must keep up with the data on which the model was accepted.
  - {metric: roc_auc, dataset: live, period: latest, max_drop: 0.02, against: {dataset: holdout}}
  - {metric: labelled_share, dataset: live, min: 0.5}
  # These two speak for the weeks that have no labels yet.
  - {analysis: estimate, severity: warn}
  - {analysis: drift, severity: warn}
