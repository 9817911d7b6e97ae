# Binary classification of a table: 569 cell samples (Wolberg, Street and Mangasarian, UCI), as scikit-learn ships them.
name: breast_cancer
task: classification
data:
  source: example:breast_cancer
  label: diagnosis
  split: {test: 0.25}
evaluate:
  metric: auc
  positive: malignant
