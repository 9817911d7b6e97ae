"""What the embedded Airflow's queue assumes of Airflow. `on_scheduler/test_runs.py` has the writes themselves."""

from datetime import UTC, datetime

from airflow.models.revoked_token import RevokedToken
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from nighttrain_airflow.web.write_queue import WriteQueue


def test_checking_a_token_writes_nothing_behind_the_queue(monkeypatch):
    engine = create_engine("sqlite://")
    RevokedToken.__table__.create(engine)

    def keeps_an_expired_token(*, with_the_queue):
        monkeypatch.setattr(RevokedToken, "_last_cleanup_time", -1e9)
        if with_the_queue:
            WriteQueue(app=None)
        with Session(engine) as session:
            RevokedToken.revoke("old", datetime(2020, 1, 1, tzinfo=UTC), session=session)
            return RevokedToken.is_revoked("old", session=session)

    assert not keeps_an_expired_token(with_the_queue=False)
    assert keeps_an_expired_token(with_the_queue=True)
