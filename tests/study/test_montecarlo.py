import numpy as np
import pytest

import premia_study.montecarlo
from premia.folder.workspace import Workspace
from premia_simulate.montecarlo import draw
from premia_study.montecarlo import monte_carlo, monte_carlo_settings
from premia_study.progress import Observer


def run(folder, models, repetitions, **chosen):
    return monte_carlo(
        Workspace(folder).store,
        monte_carlo_settings({"models": models, **chosen}),
        ("a", "b"),
        50,
        repetitions,
        Observer(),
    )


@pytest.mark.parametrize(("case", "premia"), [("a", (0.02, 0.02, 0.02)), ("b", (0.04, 0.03, 0.012))])
def test_a_draw_has_the_stated_premia_noise_and_persistence(case, premia):
    draws = [draw(case, 5, 0, repetition) for repetition in range(30)]
    terms, returns = np.vstack([d.true_terms for d in draws]), np.concatenate([d.panel.returns for d in draws])
    assert np.linalg.lstsq(terms, returns)[0] == pytest.approx(premia, abs=0.002)
    # Three factors on uniform ranks, and Student's t with 5 degrees of freedom.
    assert np.var(returns - terms @ premia) == pytest.approx(0.05**2 * (3 / 3 + 5 / 3), rel=0.03)
    c = draws[0].panel.characteristics.reshape(180, 200, 5)
    np.testing.assert_allclose(np.sort(c[7, :, 0]), 2 * np.arange(1, 201) / 201 - 1, atol=1e-6)
    assert 0.88 < np.corrcoef(c[1:].ravel(), c[:-1].ravel())[0, 1] < 1


def test_linear_models_fall_short_of_the_oracle_as_published(tmp_path):
    table = run(tmp_path, ["pls", "lasso"], 25).drop_nulls("published_shortfall").filter(model="lasso")
    assert len(table) == 2
    assert ((table["shortfall"] - table["published_shortfall"]).abs() < 3.5 * table["shortfall_se"]).all()


def test_it_resumes_and_fits_only_what_is_new(tmp_path, monkeypatch):
    fitted, honest = [], premia_study.montecarlo.fit_year
    monkeypatch.setattr(premia_study.montecarlo, "fit_year", lambda *a: fitted.append((a[0].name, a[-1])) or honest(*a))
    run(tmp_path / "resumed", ["pls"], 2)
    fitted.clear()
    resumed = run(tmp_path / "resumed", ["pls", "ridge"], 3)
    assert set(fitted) == {("ridge", 0), ("ridge", 1), ("ridge", 2), ("pls", 2), ("mean", 2)}
    assert resumed.equals(run(tmp_path / "at once", ["pls", "ridge"], 3))
    assert not resumed.equals(run(tmp_path / "resumed", ["pls", "ridge"], 3, fitting={"refit": True}))


def test_the_command_prints_ours_beside_the_published(tmp_path, cli):
    status, output, _ = cli("montecarlo", tmp_path, "--models", "pls,blend", "--repetitions", 2, "--case", "a")
    assert status == 0
    assert all(part in output for part in ("simulated", "3.480", "blend", "oracle_refitted"))
    assert "needs real characteristics" in cli("montecarlo", tmp_path, "--models", "ols3")[2]
