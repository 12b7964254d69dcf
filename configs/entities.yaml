# Two taggers' IOB tags beside the true ones, a sentence in each row.
title: Names in text
description: >-
  Two taggers are judged on whole entities, with their mistakes divided by cause and marked in the text. The data is
  synthetic.

datasets:                             # made up by data/make_entities.py
  messages:
    path: data/synthetic_entities.jsonl
    target: tags                      # lists such as [B-PER, I-PER, O] are read as spans
    text: tokens
    slices: [source]

models:
  production: {prediction: production}
  challenger: {prediction: challenger}

metrics: [f1, precision, recall, {f1: {match: overlap, as: overlap_f1}}]

gates:
  - {metric: recall, class: PER, model: challenger, min: 0.8}

report:
  examples: true                      # shows the sentences
