# Image classification: 1,797 handwritten digits (Alpaydin and Kaynak, UCI), as scikit-learn ships them.
name: digits
task: classification
data:
  source: example:digits
train:
  epochs: 10
evaluate:
  limits: {accuracy: {min: 0.9}}
