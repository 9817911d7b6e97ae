# Forecasting two weeks of a bakery's sales, given its promotions. The sales are simulated.
name: bakery
task: forecasting
data:
  source: example:bakery
  label: sold
  date_column: date
  series: product
forecast:
  horizon: 14
  known: [promotion]
evaluate:
  slices: [product]
