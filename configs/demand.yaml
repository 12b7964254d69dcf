# Two forecasts of quantiles, already in a file. The median of each is also judged as a plain prediction.
title: Weekly demand
description: >-
  Two forecasts of quantiles are judged on their errors, and on whether their ranges hold what was sold. The
  data is synthetic.

datasets:                             # made up by data/make_demand.py
  sales:
    path: data/synthetic_demand.csv
    target: sold                      # whole numbers, which `quantiles` shows to be amounts and not classes
    group: product                    # a product's weeks are not independent
    slices: [promoted]

models:
  production: {quantiles: "production_{level}"}
  challenger: {quantiles: "challenger_{level}"}

gates:
  - {metric: interval_coverage, model: challenger, min: 0.85}

report:
  examples: [product, week, promoted]
