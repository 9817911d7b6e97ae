# Regression on a table with dates: Seattle's daily weather (NOAA), as vega-datasets ships it.
# Its days run from 2012 to 2015, so try it with --date 2015-06-30, or backfill it. Later dates warn of late data.
name: seattle_weather
task: regression
timezone: America/Los_Angeles
start_date: 2012-06-01
data:
  source: example:seattle_weather
  label: temp_max
  date_column: date
evaluate:
  metric: mae
  slices: [weather]
