# A judge graded every answer of two models, and a random fifth of the questions were checked.
#   evalreport run configs/judge.yaml
title: Can the judge be trusted?
description: >-
  A judge's pass rate is corrected by the answers that were also checked. All the grades are synthetic.

datasets:                             # made up by data/make_judged.py
  answers: {path: data/synthetic_judged.csv, id: question}

models:
  llm:
    by: model
    measures: [judge, person, tokens] # `person` is empty where nobody checked

metrics:
  - mean: {of: judge, corrected_by: person, better: higher, as: pass_rate}
  - mean: {of: tokens, better: lower, as: mean_tokens}

gates:
  - {metric: pass_rate, min: 0.6}
