import signal
import time

import pytest

from premia.interrupts import insisting_on_interrupts
from tests.markets import make_study
from tests.operation.studies import YEARS, stored_fits


@pytest.fixture(autouse=True)
def ctrl_c_is_heeded():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_in_a_finaliser_is_sent_again():
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt), insisting_on_interrupts():
        Unlucky()
        while time.monotonic() - started < 60:
            time.sleep(0.01)
    assert time.monotonic() - started < 60


def test_an_interrupt_that_a_library_disguises_is_still_one():
    with pytest.raises(KeyboardInterrupt), insisting_on_interrupts():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialisation failed") from None


def test_an_interrupt_in_xgboosts_data_feed_is_no_failed_fit(market, tmp_path, monkeypatch, cli):
    from premia_models.trees.boosting import _Blocks

    monkeypatch.setattr(_Blocks, "next", lambda *_: signal.raise_signal(signal.SIGINT))
    study = make_study(tmp_path, market, models=["xgb"])
    status, _, message = cli("run", study.folder)
    assert status == 130
    assert message.endswith("Stopped. Finished fits are kept; run again to go on.\n")
    assert len(stored_fits(study)) == len(YEARS)
