import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA

from premia_models.registry import MODELS
from premia_schemas.errors import SettingsError
from premia_study.settings import validated
from tests.models.designs import make_designs, r2

MODEL = MODELS["components"]
TRAINING, VALIDATION, TEST = make_designs(months=6, width=4, macro=0)


def test_principal_components_are_scikit_learns_on_the_training_rows_alone():
    shifted = replace(VALIDATION, panel=replace(VALIDATION.panel, characteristics=VALIDATION.panel.characteristics**2))
    projection = MODEL.fit(TRAINING, shifted, MODEL.options(components=2), 0).forecaster.projection
    outside = PCA(2, whiten=True).fit(TRAINING.panel.characteristics).transform(TEST.panel.characteristics)
    np.testing.assert_allclose(np.abs(projection(TEST).panel.characteristics), np.abs(outside) / 3**0.5, atol=2e-3)


def clouds(design):
    """Two, whose returns differ."""
    c = design.panel.characteristics
    panel = design.panel.with_target(0.05 * np.sign(c[:, 0]))
    return replace(design, panel=replace(panel, characteristics=(np.sign(c) * [1, 0, 0, 0] + 0.1 * c).astype("f")))


def check_umap():
    training, validation, test = map(clouds, make_designs(months=2, stocks=18, width=4, macro=0))
    stored = MODEL.load(
        MODEL.fit(training, validation, MODEL.options(method="umap", components=1), 0).forecaster.to_bytes()
    )
    assert r2(test, stored.predict(test)) > 90
    month = replace(test, panel=test.panel.window(0, 1))
    np.testing.assert_array_equal(stored.predict(month), stored.predict(test)[: len(month)])


def test_umap_components_carry_the_signal_and_a_rows_place_is_its_own():
    # Interpreted, these few rows take seconds; compiling UMAP takes a minute.
    script = "from tests.models.test_components import check_umap; check_umap()"
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        cwd=Path(__file__).parents[2],
        check=True,
    )


def test_options_that_the_inner_model_lacks_are_refused():
    with pytest.raises(SettingsError, match=r"model.components: options.trees does not suit ridge"):
        validated(MODEL.options, {"options": {"trees": 5}}, ("model", "components"))
