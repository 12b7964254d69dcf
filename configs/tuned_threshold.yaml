title: Choosing a threshold
description: >-
  A threshold is chosen on September and October to find 80% of the churners, and then tested on November. The
  data is synthetic.

datasets:                             # made up by data/make_churn.py
  november: {path: data/synthetic_churn.csv, target: churned, id: customer, filter: scored_on >= '2026-11-01'}
  earlier: {path: data/synthetic_churn.csv, target: churned, id: customer, filter: scored_on < '2026-11-01'}

models:
  untuned: {score: p_production}
  tuned:
    score: p_production
    threshold: {choose_on: earlier, best: precision, at_least: {recall: 0.8}}

metrics: [recall, precision, f1, selection_rate]

report:
  sections: [chosen_thresholds, confusion, threshold, gains]
