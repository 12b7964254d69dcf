# How many clusters? The report draws the elbow and three indices against k, each with the k it prefers.
title: Choosing k
description: >-
  How many clusters there are, judged by the elbow, three indices and stability. The data is the chemistry of
  178 wines from three cultivars.

datasets:
  wine: {builtin: wine}   # the clusterers never see the target; it only scores their agreement with it

models:
  kmeans:
    pipeline:
      # Unscaled, one column in the hundreds would decide every distance.
      - estimator: sklearn.preprocessing.StandardScaler
      - {estimator: sklearn.cluster.KMeans, params: {n_init: 10}}
    sweep: {n_clusters: [2, 3, 4, 5, 6, 7, 8]}

analyses:
  - stability: {model: "kmeans[n_clusters=3]"}   # do the winner's clusters come back when the rows are resampled?
