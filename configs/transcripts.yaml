# Two speech recognisers transcribe the same calls.
#   evalreport run configs/transcripts.yaml
title: Which recogniser hears better?
description: >-
  Two models' texts are scored against references, with the words that each gets wrong. The transcripts are synthetic.

datasets:                             # made up by data/make_transcripts.py
  calls:
    path: data/synthetic_transcripts.csv
    task: text
    target: said                      # the reference
    id: clip
    slices: [line]

models:
  asr: {by: model, prediction: heard, measures: {latency: ms}}

metrics:
  - wer: {normalize: true}            # ignores letter case and punctuation
  - chrf

report:
  examples: true                      # shows the texts, so leave it out if they are private
