"""What retraining earns on real drift: bike_sharing, week by week over 2012."""

from datetime import date

from benchmarks import datasets
from benchmarks.harness import public_data, scratch, show, write_spec
from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.commands.backtest import backtest
from nighttrain.spec import load_spec

if __name__ == "__main__":
    with scratch() as folder:
        spec = datasets.bike_sharing(public_data())
        spec["data"] |= {"date_column": "dteday", "window_days": 90, "split": {"by": "time"}}
        loaded = load_spec(write_spec(folder, spec))
        result = backtest(loaded, date(2012, 1, 1), date(2012, 12, 24), every=7, access=DEFAULT_ACCESS)
    pushed = sum(night.outcome == "pushed" for night in result.nights)
    ahead = sum(night.score < night.first_release_score for night in result.nights)
    header = ["weeks", "pushed", "weeks ahead of January's model", "mean rmse, retrained", "mean rmse, January's model"]
    show(header, [(len(result.nights), pushed, ahead, *result.means.values())])
