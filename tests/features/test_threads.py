import pytest

from premia_features.threads import one_behind


def test_work_one_behind_is_all_done_in_order_when_the_block_ends():
    done = []
    with one_behind(done.append) as start:
        for item in range(50):
            start(item)
            assert len(done) >= item
    assert done == list(range(50))


@pytest.mark.parametrize("failing", [0, 2])
def test_a_failure_one_behind_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError), one_behind(lambda item: 1 / (item - failing)) as start:
        for item in range(3):
            start(item)
