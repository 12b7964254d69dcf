# The smallest experiment: fit two classifiers on iris and test them on rows they have not seen.
title: Iris species
description: >-
  The smallest experiment fits two classifiers to Fisher's 150 irises. It has too few test rows to tell them
  apart, and says so.

datasets:
  iris:
    builtin: iris
    split: {test_size: 0.25, seed: 0}   # the default; {folds: 5} would test on every row once

models:
  nearest_neighbour:
    estimator: sklearn.neighbors.KNeighborsClassifier
    params: {n_neighbors: 1}
  logistic:
    estimator: sklearn.linear_model.LogisticRegression
    params: {max_iter: 1000}
