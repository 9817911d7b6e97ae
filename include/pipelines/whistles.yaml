# Telling sounds apart. The clips are synthetic whistles, in one folder for each class.
name: whistles
task: classification
data:
  source: example:whistles
  split: {test: 0.2}
train:
  epochs: 12
