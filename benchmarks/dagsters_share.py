"""Runs a study, and tells how much of the time was Dagster's."""

import time
from functools import wraps


class _Clock:
    """Adds up the time inside the outermost calls of a function."""

    def __init__(self):
        self.seconds, self._depth = 0.0, 0

    def around(self, function):
        @wraps(function)
        def clocked(*arguments, **keywords):
            started, self._depth = time.perf_counter(), self._depth + 1
            try:
                return function(*arguments, **keywords)
            finally:
                self._depth -= 1
                self.seconds += 0 if self._depth else time.perf_counter() - started

        return clocked


def run_with_share(folder, **chosen):
    """The run's seconds, and the share spent importing Dagster or inside it but outside premia's steps.

    It patches premia, so call it in a process of its own.
    """
    started = time.perf_counter()
    from premia import Study, running
    from premia.steps.step import Step

    inside, steps, materialize, ensure = _Clock(), _Clock(), running._materialize, Step.ensure

    def with_steps_clocked(*arguments):
        Step.ensure = steps.around(ensure)
        materialize(*arguments)
        Step.ensure = ensure

    running._materialize = inside.around(with_steps_clocked)
    Study(folder).run(**chosen)
    seconds = time.perf_counter() - started
    return seconds, (inside.seconds - steps.seconds) / seconds
