# Generation: a conditional GAN, trained on scikit-learn's 1,797 handwritten digits (Alpaydin and Kaynak, UCI).
name: draw_digits
task: generation
data:
  source: example:draw_digits
  split: {test: 0.2}
train:
  epochs: 20
