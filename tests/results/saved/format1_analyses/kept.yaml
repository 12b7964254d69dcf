# The run under out/ was saved from this config by the release at 251d130. Never change or regenerate either.
description: Synthetic data.
datasets:
  live: {path: synthetic.csv, target: y, id: id, time: day, features: [x, z], filter: id >= 40}
  held: {path: synthetic.csv, target: y, id: id, features: [x, z], filter: id < 120}
  folds: {path: synthetic.csv, target: y, features: [x, z], split: {folds: 2}}
  three: {path: synthetic.csv, target: kind}
  amounts: {path: synthetic.csv, target: amount, id: id}
  tags: {path: synthetic.csv, target: tags, label_separator: "|"}
  points: {path: synthetic.csv, features: [x, z]}
models:
  old: {score: old, datasets: [live, held]}
  new: {score: new, measures: {seconds: seconds}, datasets: [live, held]}
  fitted: {estimator: sklearn.linear_model.LogisticRegression, datasets: folds}
  sorter: {scores: "p_{class}", datasets: three}
  forecast: {prediction: guess, quantiles: {0.1: low, 0.9: high}, datasets: amounts}
  tagger: {prediction: tagged, datasets: tags}
  kmeans: {estimator: sklearn.cluster.KMeans, params: {n_clusters: 2}, datasets: points}
metrics:
  - roc_auc
  - f1
  - log_loss
  - mean: {of: seconds, better: lower, as: seconds}
  - percentile: {of: seconds, q: 90, better: lower, as: slow}
  - mae
  - r2
  - pinball
  - hamming_loss
  - silhouette
uncertainty: {replicates: 40}
analyses:
  - fairness: {groups: [site], metrics: [recall], dataset: held}
  - weak_slices: {dataset: held, model: old}
  - importance: {dataset: folds}
  - stability: {resamples: 4}
  - drift: {reference: held, dataset: live}
  - estimate: {reference: held, dataset: live, model: new}
gates:
  - {metric: roc_auc, min: 0.6, model: new}
  - {metric: roc_auc, max_drop: 0, dataset: held}
  - {metric: roc_auc, max_drop: 0, dataset: folds}
  - {metric: roc_auc, max_drop: 0, dataset: three}
  - {metric: roc_auc, max_drop: 0, dataset: live, period: latest, against: previous}
  - {metric: f1, max_drop: 0}
  - {metric: f1, max_drop: 0, class: "*", dataset: three}
  - {metric: log_loss, max_drop: 0, dataset: held}
  - {metric: seconds, max_drop: 0, model: new}
  - {metric: slow, max_drop: 0, model: new}
  - {metric: mae, max_drop: 0}
  - {metric: r2, max_drop: 0}
  - {metric: pinball, max_drop: 0}
  - {metric: hamming_loss, max_drop: 0}
  - {metric: silhouette, max_drop: 0}
  - {analysis: fairness}
  - {analysis: drift}
