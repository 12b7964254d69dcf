# A report to run every night. The first run that passes becomes the baseline for the later ones.
#   evalreport run configs/nightly.yaml
#   evalreport run configs/nightly.yaml --set models.production.score=p_challenger   # a night with another model
#   evalreport schedule configs/nightly.yaml --for cron
title: Churn model, every night
description: >-
  Gates hold a model to a floor and to its own history. The first run has nothing to compare with, so run it
  again to see trends. The data is synthetic.

datasets:                             # made up by data/make_churn.py
  customers:
    path: ${CHURN_FILE:-data/synthetic_churn.csv}   # point this at each night's file
    target: churned
    id: customer                      # rows that two nights share are compared with themselves
    slices: [region, plan]

models:
  production: {score: p_production}
  challenger: {score: p_challenger}

metrics: [roc_auc, average_precision, f1, recall, log_loss]

gates:
  # A floor holds whatever the history says.
  - {metric: roc_auc, model: production, min: 0.7}
  # Any real drop since the baseline, overall or in one region or plan.
  - {metric: roc_auc, model: production, max_drop: 0, slices: true}
  # Lower is better for log loss, so here a drop is a rise. A warning does not fail the run.
  - {metric: log_loss, max_drop: 0.01, against: previous, severity: warn}
  # The challenger has to keep up with production on the same night.
  - {metric: roc_auc, model: challenger, max_drop: 0.01, against: {model: production}}

history:
  keep: 90                            # the baseline is kept as well
