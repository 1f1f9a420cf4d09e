"""What each kind of result records beside its tables.

A record is stored as JSON. The aliases are the names that it has there, which a released store fixes. A field that
is added needs a default, so that older records still load.
"""

from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from premia_schemas.inputs import YearRows
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.settings import ExplainSettings


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class Fingerprints(Record):
    """Fingerprints of all that a model can see in some rows."""

    values: str
    industries: str
    features: dict[str, str]
    scored_months: int
    market_caps: str = ""
    past: str = ""
    """Covers all that the signals from past returns are made from."""


class YearRecord(Record):
    """One calendar year of the panel."""

    address: tuple[str, str, str]
    rows: int
    scored_rows: int
    """Those with a return."""
    whole: Fingerprints
    settled: Fingerprints
    """Of the rows whose targets are known by the year's end: all of them, or at a 12-month horizon January's."""


class InputSpan(Record):
    rows: int
    first: str = Field(alias="from")
    last: str = Field(alias="to")


class PanelRecord(Record):
    features: list[str]
    macro_variables: list[str]
    horizon: int
    years: dict[int, YearRecord]
    spans: dict[str, InputSpan] = Field(alias="raw")
    """What was read of each kind of input."""
    ranked: bool = True
    """Whether the features are scaled to ranks."""
    factor_models: dict[str, tuple[str, ...]] = {}
    """The factors of each input that has others than French's."""
    industry_names: dict[int, str] = {}
    simulated: bool
    notes: list[str]
    """How the inputs were read."""
    caveats: list[str]
    """What biases every result."""

    @cached_property
    def rows_by_year(self) -> dict[int, YearRows]:
        return {year: YearRows(record.rows, record.scored_rows) for year, record in self.years.items()}


class FitRecord(Record):
    """One model's fit for one test year."""

    seconds: float = 0.0
    validation_mse: float | None = None
    settings: dict[str, Any] = {}
    """What validation chose. For an ensemble, its rule."""
    features: dict[str, str] = {}
    """Each feature's version, over the fitted years."""
    encoding: dict[str, Any] | None = None
    refitted_encoding: dict[str, Any] | None = None
    device: str = "cpu"
    sizes: dict[str, int | float] = {}
    """The bytes and seconds of a distilled student and of its teacher."""
    given_as: Literal["file", "estimator"] | None = Field(None, alias="own")
    """For a model that the user added, whether it was a file or an estimator."""
    filled: int = 0
    """Rows that its file lacks, which got the constant's forecast."""
    left_out: str = Field("", alias="absent")
    """Why its forecasts no longer suit the study, if they do not."""


class ForecastRecord(Record):
    rows: int
    r2: float | None


class AnalysisRecord(Record):
    why_no_tables: str = Field("", alias="absent")
    """Why the analysis was not made."""
    caveats: list[str] = []


class EvaluationRecord(AnalysisRecord):
    left_out: list[str] = []
    """The models and test years that were not scored, in sentences."""
    models: list[str] = []
    """The model of each year's forecasts that were scored."""


class PortfolioCounts(Record):
    months: int = 0
    months_too_small: int = 0
    months_without_returns: int = 0
    months_with_nyse_cut: int = 0
    months_with_median_cut: int = 0
    rows: int = 0
    rows_without_cap: int = 0
    rows_without_return: int = 0
    rows_never_back: int = 0


class PortfolioRecord(AnalysisRecord):
    counts: PortfolioCounts
    cost_bps: float
    delisting_return: float


class StrategyRecord(AnalysisRecord):
    models: list[str] = []
    settings: PortfolioSettings = PortfolioSettings()
    rows: int = 0
    rows_with_cap: int = 0
    rows_with_spread: int = 0
    rows_with_traded_value: int = 0
    months_with_days: int = 0
    """The months in which the risk model learnt from daily returns too."""
    costs: list[str] = []
    """Which costs were charged, in sentences."""


class RankingRecord(AnalysisRecord):
    """Of the newest month's ranking."""

    model: str = ""
    month: str = ""
    sources: dict[str, str] = {}
    notes: list[str] = []


class EnsembleRecord(AnalysisRecord):
    ensembles: list[str] = []


class ExplanationRecord(AnalysisRecord):
    drawn: list[str] = Field([], alias="pictured")
    """The models whose SHAP values the report draws."""
    unexplained: dict[str, list[int]] = {}
    """Each model's test years that have no explanation."""
    settings: ExplainSettings = ExplainSettings()


class ClusteringRecord(Record):
    rows: int
    variables: int
    sample: int
    k: int
    chosen_by: Literal["gap", "limit", "user"]
    explained: float
    """The clusters' share of the variance."""
    pca_share: float
    adjusted_rand: float | None
    maps_skipped: bool


class StockClusterRecord(AnalysisRecord):
    month: str = ""
    model: str = ""
    stocks: int = 0
    notes: list[str] = []
    spaces: dict[str, ClusteringRecord] = {}
    """By characteristics, and by SHAP vectors."""


class ReportRecord(Record):
    hash: str
    settings_text: str | None = None
    """The settings behind these results, for when study.toml has changed since."""
