# Routing short texts by their subject, as one would route tickets. The texts are docstrings of Python's own library.
name: route_text
task: classification
data:
  source: example:route_text
  label: subject
  split: {test: 0.2}
evaluate:
  reference: true
