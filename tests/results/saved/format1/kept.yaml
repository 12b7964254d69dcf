# The run under out/ was saved from this config by the first release. Never change or regenerate either.
description: Synthetic data.
datasets:
  d: {path: synthetic.csv, target: y, id: id, slices: [site], features: [x, z]}
models:
  old: {score: old}
  new: {score: new}
  halves: {cluster: two}
metrics: [roc_auc, f1, log_loss, silhouette, adjusted_rand]
uncertainty: {replicates: 100}
gates:
  - {metric: roc_auc, min: 0.6}
  - {metric: roc_auc, max_drop: 0, slices: true}
  - {metric: f1, max_drop: 0, class: "1"}
  - {metric: log_loss, max_drop: 0}
