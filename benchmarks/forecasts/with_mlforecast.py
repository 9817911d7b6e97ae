"""Forecast 48 hours with mlforecast, as its own M4 tutorial does. It runs in an environment of its own."""

import sys

import lightgbm
import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import ExponentiallyWeightedMean, RollingMean
from mlforecast.target_transforms import Differences

history, output = sys.argv[1:]
forecaster = MLForecast(
    {"prediction": lightgbm.LGBMRegressor(n_estimators=200, num_leaves=512, random_state=0, verbosity=-1)},
    freq="h",
    target_transforms=[Differences([24])],
    lags=[24 * days for days in range(1, 8)],
    lag_transforms={24: [RollingMean(window_size=48)], 48: [ExponentiallyWeightedMean(alpha=0.3)]},
    date_features=["hour"],
)
forecaster.fit(pd.read_parquet(history), id_col="series_id", time_col="timestamp", target_col="value")
forecaster.predict(48).to_parquet(output)
print("{}")
