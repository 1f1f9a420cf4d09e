import os
import subprocess
import sys
from pathlib import Path

import pytest

# Large enough that TensorFlow and BLAS share their sums out between threads.
FIT = """
import hashlib, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
from benchmarks.devices import simulated_panel
from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from premia_models.screened import SCREENED

panel = simulated_panel(stocks=4000, months=20)
window = Design(panel, MacroScaler.of(panel.macro, "minmax"))
fitted = SCREENED.refit(window, {"trees": 3, "epochs": 1, "rows": len(window)}, SCREENED.options(seeds=1), 0)
print(hashlib.sha256(fitted.to_bytes()).hexdigest())
"""


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="it needs Linux and two cores")
def test_trees_and_networks_are_the_same_on_one_core_and_on_two():
    command, root = [sys.executable, "-c", FIT], Path(__file__).parents[2]
    one, two = (subprocess.check_output([*command, cores], cwd=root) for cores in "12")
    assert one == two
