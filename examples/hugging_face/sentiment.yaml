title: DistilBERT against a word list
description: A language model wrote and labelled these sentences for this example. They are not a benchmark.
plugins: [sentiment.py]
datasets:
  reviews: {path: sentences.csv, target: label, positive: POSITIVE, slices: [style]}
models:
  word_list: {function: sentiment.word_list, input: {column: text}}
  distilbert: {function: sentiment.distilbert, input: {column: text}, batch_size: 16, cache: true}
metrics: [accuracy, f1, roc_auc, log_loss]
report: {examples: [text]}
