# Four prompts answer the same multiple-choice questions, twice each.
#   evalreport run configs/prompts.yaml
title: Which prompt is worth its tokens?
description: >-
  Four prompts are compared on accuracy, invalid answers, latency and tokens. The replies are synthetic, and
  no language model was asked.

datasets:                             # made up by data/make_prompts.py
  quiz:
    path: data/synthetic_prompts.csv
    target: correct
    id: question                      # pairs the prompts, and ties a question's two samples together
    slices: [topic]

models:
  llm:
    by: prompt                        # one model for each prompt
    prediction: reply
    extract: 'Answer: *\(?([A-D])'    # a reply without a match is wrong
    measures: {latency: ms, tokens: tokens}

metrics:
  - accuracy
  - mean: {of: tokens, better: lower, as: mean_tokens}
  - percentile: {of: latency, q: 95, better: lower, as: p95_ms}

uncertainty:
  reference: llm[prompt=plain]

gates:
  - {metric: answer_rate, min: 0.8}
  - {metric: p95_ms, max: 6000}

report:
  examples: [question, text, reply]
