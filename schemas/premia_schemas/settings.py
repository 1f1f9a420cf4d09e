"""Everything a study can be told, as it appears in study.toml."""

from typing import Any, Literal

from pydantic import Field

from premia_schemas.cluster_settings import ClusterSettings
from premia_schemas.compute_settings import ComputeSettings
from premia_schemas.explain_settings import ExplainSettings
from premia_schemas.fitting_settings import FittingSettings, SplitSettings
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.section import Section

PresetName = Literal["default", "quick", "thesis", "gkx"]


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
