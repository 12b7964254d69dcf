# Three search engines answer the same 100 queries. The files are in TREC's formats.
#   evalreport run configs/retrievers.yaml
title: Which retriever should we ship?
description: >-
  Keyword search, embeddings and a hybrid of the two are compared on graded judgments. The queries, judgments and runs
  are synthetic.

datasets:                             # made up by data/make_search.py
  help_centre:
    path: data/synthetic_search/qrels.txt
    queries: data/synthetic_search/queries.csv   # each query's text and form
    slices: [form]

models:
  bm25: {path: data/synthetic_search/bm25.run}
  dense: {path: data/synthetic_search/dense.run}
  hybrid: {path: data/synthetic_search/hybrid.run}

metrics: [ndcg@10, mrr, recall@20, judged@10]

gates:
  - {metric: ndcg@10, model: hybrid, max_drop: 0.02, against: {model: bm25}}

report:
  examples: true                      # shows the ids of queries and documents, and the queries' text
