"""Tables whose rows are the steps of time series."""
