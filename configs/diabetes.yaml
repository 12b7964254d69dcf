# Regressors fitted on scikit-learn's diabetes data (Efron, Hastie, Johnstone and Tibshirani, 2004).
title: Diabetes progression
description: >-
  Regressors are fitted and cross-validated, with their residuals and the features that matter. The data is
  ten measurements of 442 patients, and how far their disease progressed in a year.

datasets:
  patients:
    builtin: diabetes
    split: {folds: 5}

models:
  linear: {estimator: sklearn.linear_model.LinearRegression}
  neighbours:
    estimator: sklearn.neighbors.KNeighborsRegressor
    sweep: {n_neighbors: [1, 5, 25]}

metrics: [mae, rmse, r2, bias, {within: {tolerance: 50}}]

analyses:
  - importance: {model: linear}
