# One digit in ten is a nine, so a model that never says "nine" is right 90% of the time.
# Accuracy hides that; precision, recall and the ranking metrics do not.
title: Nine against the rest
description: >-
  Four classifiers look for nines among handwritten digits. With so rare a class, even a useless model has a
  high accuracy.

datasets:
  digits:
    builtin: digits
    positive: 9   # the ten classes become 9 and rest

models:
  majority:
    estimator: sklearn.dummy.DummyClassifier
    params: {strategy: most_frequent}
  knn:
    estimator: sklearn.neighbors.KNeighborsClassifier
    params: {n_neighbors: 5}
  forest:
    estimator: sklearn.ensemble.RandomForestClassifier
    params: {n_estimators: 100, max_features: 2}
  svc:   # ranks the nines well, though it labels none of them
    estimator: sklearn.svm.SVC
    params: {gamma: 0.05}

metrics: [f1, accuracy, precision, recall, specificity, average_precision, roc_auc]   # the first ranks the models
