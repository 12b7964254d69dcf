title: Tagging support tickets
description: A keyword list against a trained tagger, on made-up tickets that may have several tags each.

datasets:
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
