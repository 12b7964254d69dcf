# Ten classes, cross-validated: every image is tested once, and the folds show how steady each model is.
title: Ten digits
description: >-
  Two classifiers are cross-validated on ten classes of handwritten digits, with pictures of their worst
  mistakes.

datasets:
  digits:
    builtin: digits
    split: {folds: 5}

models:
  knn:
    estimator: sklearn.neighbors.KNeighborsClassifier
    params: {n_neighbors: 5}
  logistic:
    pipeline:   # the scaler is fitted on each fold's training rows only
      - estimator: sklearn.preprocessing.StandardScaler
      - {estimator: sklearn.linear_model.LogisticRegression, params: {max_iter: 1000}}

metrics:
  - f1   # the macro average, and a value for each class
  - f1: {average: weighted, as: f1_weighted}
  - accuracy
  - precision
  - recall
  - top_k_accuracy: {k: 2}
