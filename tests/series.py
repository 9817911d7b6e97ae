"""Made-up time series."""

import numpy as np
import pandas as pd

SHOPS = {"east": 20, "north": 200, "west": 60}
WEEK = np.array([1, 0.8, 0.9, 1, 1.3, 1.8, 0.4])
QUICK_FORECAST = {"epochs": 4}


def sales(days=150, last="2024-03-01"):
    """Shops sell by the weekday, and half as much again during an offer. `visitors` is known only afterwards."""
    dates, parts = pd.date_range(end=last, periods=days), []
    for number, (shop, size) in enumerate(SHOPS.items()):
        random = np.random.default_rng(number)
        offer = random.choice(["none", "half price"], days, p=[0.8, 0.2])
        sold = random.poisson(size * WEEK[dates.day_of_week] * np.where(offer == "none", 1, 1.5))
        columns = {"shop": shop, "day": dates.strftime("%Y-%m-%d"), "sold": sold, "offer": offer}
        parts.append(pd.DataFrame(columns | {"visitors": 3 * sold + 1, "floor": size * 2}))
    return pd.concat(parts, ignore_index=True)


def sales_spec(data=None, forecast=None, **sections):
    return {
        "task": "forecasting",
        "data": {"label": "sold", "date_column": "day", "series": "shop"} | (data or {}),
        "forecast": {"horizon": 7, "known": ["offer"]} | (forecast or {}),
        "train": QUICK_FORECAST,
    } | sections


def write_sales(project, rows=None, **sections):
    project.write("data.csv", sales() if rows is None else rows)
    project.write_spec(**sales_spec(**sections))


def daily_files(rows, folder="days"):
    return {f"{folder}/{day}.csv": part for day, part in rows.groupby("day")}


def up_to(rows, origin, days_ahead=7):
    """What a user knows at the origin: the history, and the coming offers."""
    coming = rows[
        (rows["day"] > origin) & (pd.to_datetime(rows["day"]) <= pd.Timestamp(origin) + pd.Timedelta(days_ahead, "D"))
    ]
    return pd.concat([rows[rows["day"] <= origin], coming[["shop", "day", "offer"]]])
