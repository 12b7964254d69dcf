# A sweep makes one model for each value. The first two have the same accuracy and very different AUCs.
title: The width of an SVC's kernel
description: >-
  A sweep tries one classifier at three values of gamma, looking for handwritten nines. Two of them have the
  same accuracy and very different ROC AUCs.

datasets:
  digits: {builtin: digits, positive: 9}

models:
  svc:
    estimator: sklearn.svm.SVC   # it has no probabilities, so the scores are its decision function
    sweep: {gamma: [1, 0.05, 0.001]}

metrics: [roc_auc, accuracy, average_precision, f1]
