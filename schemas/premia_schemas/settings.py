"""Everything a study can be told, as it appears in study.toml."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from premia_schemas.cluster_settings import ClusterSettings
from premia_schemas.compute_settings import ComputeSettings
from premia_schemas.fitting_settings import FittingSettings, SplitSettings
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.section import Section

WHY_UNEXPLAINED = (
    "only the forecasts are known of a file, or of a regressor that was added with explain=False or by premia 0.1"
)
PresetName = Literal["default", "quick", "thesis", "gkx"]


class ExplainSettings(Section):
    """Importance and SHAP values for every model."""

    enabled: bool = True
    """Whether a run makes them. `premia explain` works either way."""
    importance_on: Literal["test", "training"] = "test"
    """Whose R² importance is measured on. "training" takes 24 months, evenly spread, of each fit's own years."""
    shap_rows: int = Field(600, ge=1, le=1_000_000)
    """Stock-months drawn from each test year for SHAP values. A year that has no more gives all of its rows."""
    orderings: PositiveInt = Field(16, le=10_000)
    """Orders of the predictors that sampled SHAP values are averaged over. Four times as many halve the error."""
    pictured: tuple[str, ...] = Field((), max_length=4)
    """Up to four models whose SHAP values the report draws. Unless set: mix and the best by R², three in all."""


class OwnOptions(Section):
    """A model of your own."""

    own: Literal["file", "estimator"]
    """Marks a model of your own, whose forecasts are in own_models/. `premia remove-model` takes it out."""
    ensembles: bool = False
    """Whether it is a member of the study's ensembles."""
    fill_missing: bool = False
    """Whether rows that its file lacks get the constant's forecast. If not, it is left out while it lacks any."""


class EvaluationSettings(Section):
    """How forecasts are scored. No fit depends on it."""

    compounded: bool = False
    """Whether to make `r2_compounded`, the thesis's annual figure. It leaks, and is no evidence of skill."""


class Settings(PanelSettings):
    preset: PresetName = "default"
    """Supplies every setting that this file leaves out: default, quick, thesis or gkx. To switch, start a new study."""
    models: tuple[str, ...]
    """The models to fit. `mean`, the constant that all others must beat, is always among them."""
    seed: int = Field(0, ge=0)
    """The same inputs, settings and seed give the same forecasts."""
    made_in: str | None = None
    """Where the study was started. If it is moved without the files beside it, they are looked for from here."""
    split: SplitSettings
    fitting: FittingSettings = FittingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    portfolios: PortfolioSettings = PortfolioSettings()
    explain: ExplainSettings = ExplainSettings()
    clusters: ClusterSettings = ClusterSettings()
    compute: ComputeSettings = ComputeSettings()
    model: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each model's own options, which the model checks."""
