# Detection: scikit-learn's handwritten 0, 1 and 2 (Alpaydin and Kaynak, UCI), scattered on pages, with Pascal VOC boxes.
name: find_digits
task: detection
data:
  source: example:find_digits
  split: {test: 0.2}
model:
  kind: cnn  # This needs no download. For photos, remove it: the default is a pretrained ResNet.
train:
  epochs: 20
evaluate:
  limits: {map50: {min: 0.8}}
