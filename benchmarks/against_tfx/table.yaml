name: table
task: classification
schedule: null
data:
  source: tables/{date}/*.csv
  label: label
  window_days: 1
  split: {validation: 0.01, test: 0.33}
model: {hidden: [64, 32], dropout: 0, quantiles: 0}
train: {epochs: 2, batch_size: 256}
evaluate: {metric: accuracy, tolerance: 0.02, slices: [c0, c1], limits: {accuracy: {min: 0.5}}}
