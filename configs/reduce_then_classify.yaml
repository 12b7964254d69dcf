# Squeeze 64 pixels into two numbers, then classify. The report shows the test rows in each pipeline's plane.
title: Reduce, then classify
description: >-
  Pipelines squeeze each handwritten digit into two numbers by PCA, Isomap or t-SNE, and then classify it. The
  page draws each one's plane.

datasets:
  digits: {builtin: digits}

models:
  pca:
    pipeline:
      - {estimator: sklearn.decomposition.PCA, params: {n_components: 2}}
      - &knn {estimator: sklearn.neighbors.KNeighborsClassifier, params: {n_neighbors: 3}}
  isomap:
    pipeline:
      - {estimator: sklearn.manifold.Isomap, params: {n_components: 2}}   # its warnings appear on the page
      - *knn
  tsne:
    pipeline:
      - estimator: evalreport.PredictableTSNE   # scikit-learn's TSNE cannot place new rows
        params: {max_iter: 500}
      - *knn

metrics: [accuracy, f1]
