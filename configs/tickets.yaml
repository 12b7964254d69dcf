title: Tagging support tickets
description: >-
  A keyword list is compared with a trained tagger, on support tickets that may have several tags each. The
  data is synthetic.

datasets:                             # made up by data/make_tickets.py
  tickets:
    path: data/synthetic_tickets.csv
    id: ticket
    target: tags
    label_separator: "|"
    slices: [channel]

models:
  keywords: {prediction: keyword_tags}
  tagger:
    scores: "p_{class}"
    threshold: {security: 0.3}  # a missed security ticket costs more; the other tags keep 0.5

metrics: [f1, {f1: {average: micro, as: micro_f1}}, precision, recall, accuracy, hamming_loss, average_precision]
