title: Flan-T5 with and without the passage
description: A language model wrote these passages, questions and answers for this example. They are not a benchmark.
plugins: [answering.py]
datasets:
  quiz: {path: questions.jsonl, task: text, target: answers, features: [passage, question]}
models:
  closed_book: {function: answering.closed_book, input: {column: question}, version: flan-t5-small}
  open_book: {function: answering.open_book, input: frame, version: flan-t5-small}
report: {examples: true}
