# A back-test of many series, in the layout that statsforecast's cross-validation writes.
title: Daily visits to 40 shops
description: >-
  Two models forecast each shop's next seven days, from two cutoffs. Errors are scaled by each shop's own history, so
  small shops count as much as large ones. The data is synthetic.

datasets:                             # made up by data/make_backtest.py
  visits:
    path: data/synthetic_backtest.csv
    target: visits
    series: shop
    horizon: {from: cutoff, to: day}
    history: {path: data/synthetic_history.csv, time: day, season: 7}

models:
  average: {prediction: average, intervals: "average-{side}-{level}"}
  seasonal: {prediction: seasonal, intervals: "seasonal-{side}-{level}"}

metrics: [mase, rmsse, mae, interval_coverage]

report:
  examples: [shop, day]
