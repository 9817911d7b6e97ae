"""The history page stays small however old the pipeline is, and its pages together show every run."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np

from nighttrain.monitoring.days import add_scores
from nighttrain.releases.history import History
from nighttrain.reports.history import history_page
from nighttrain.reports.pages import Night
from nighttrain.store import open_store
from tests.monitoring.simulation import day_score


def nights(count):
    return [
        Night(
            run_id=f"run{number}",
            started=datetime(2024, 1, 2, tzinfo=UTC) + timedelta(number),
            data_date=date(2024, 1, 1) + timedelta(number),
            outcome="rejected",
            headline="Rejected: nothing was released",
            reason="It was worse. " * 30,
            metric="accuracy",
            value=0.9 + number % 7 / 100,
            link=f"runs/run{number}/report.html",
        )
        for number in range(count)
    ]


def test_ten_years_of_nights_make_no_larger_a_page_than_one(tmp_path):
    random, sizes = np.random.default_rng(0), []
    for count in (365, 3650):
        store = open_store(str(tmp_path), f"p{count}")
        add_scores(store, [day_score(random, number, 0.9, 0.9) for number in range(count)])
        page = history_page("p", nights(count), History.read(store))
        assert f"the newest 50 of {count:,} runs" in page
        assert f">run{count - 1}<" in page
        sizes.append(len(page.encode()))
    assert sizes[1] < min(1.05 * sizes[0], 200_000)


def test_the_links_to_older_runs_lead_to_each_run_once(tmp_path):
    history, shown, older = History.read(open_store(str(tmp_path), "p")), [], ["1"]
    while older:
        page = history_page("p", nights(120), history, "releases.html", int(older[0]), is_framed=True)
        shown += re.findall(r">run(\d+)<", page)
        older = re.findall(r'page=(\d+)#runs">Older', page)
    assert shown == [str(number) for number in reversed(range(120))]
