# Recognising activities from an accelerometer. The readings are simulated.
name: movements
task: classification
data:
  source: example:movements
  label: activity
  windows: {recording: person, time: seconds, length: 100}
  split: {test: 0.2}
train:
  epochs: 10
