"""The settings that decide which rows and features the panel holds."""

from typing import Literal

from pydantic import Field, field_validator

from premia_schemas.cluster_settings import Votes
from premia_schemas.input_settings import InputFile
from premia_schemas.reading_settings import ReadingSettings
from premia_schemas.registry import MACRO_VARIABLES, MacroVariable
from premia_schemas.section import Section

Scaling = Literal["rank", "minmax"]


class UniverseSettings(Section):
    """Which stocks are in each month. Filters use what was known at the end of the month before."""

    common_stock_only: bool = False
    """Keep only US common stock."""
    exchanges: tuple[Literal["NYSE", "AMEX", "Nasdaq"], ...] = ()
    """Keep only these exchanges, of NYSE, AMEX and Nasdaq. Empty keeps all."""
    min_price: float = Field(0, ge=0)
    """Keep only stocks that traded at this price or more."""
    min_market_cap: float = Field(0, ge=0)
    """Keep only stocks of this market cap or more, in the unit of your file."""
    min_market_cap_percentile: float = Field(0, ge=0, lt=100)
    """Keep only stocks from this percentile of the month's market caps up: of NYSE stocks', where those are known.
    20 leaves out microcaps."""
    countries: tuple[str, ...] = ()
    """Keep only these countries, as your file names them. Empty keeps all."""
    min_stocks: int = Field(10, ge=2)
    """A month with fewer stocks has no cross-section, and is dropped."""


class FeatureSettings(Section):
    """The target, and the predictors: each characteristic, alone and times each macro variable."""

    horizon: int = Field(1, ge=1, le=12)
    """How many months' excess return is forecast, from each row's month on: 1 to 12."""
    characteristics: Literal["all"] | tuple[str, ...] = "all"
    """A list of names, or "all" for every one in the inputs. Signals are always added."""
    add_size: bool = False
    """Whether the market cap is also a feature, mvel1, where the inputs have no feature for size."""
    add_computed: bool = False
    """Whether to add, to a table of characteristics, those that it lacks and that the returns allow."""
    scaling: Scaling = "rank"
    """How each month's values are put on -1..1: "rank", or the thesis's "minmax"."""
    rank_within_country: bool = True
    """Whether stocks are scaled among those of their own country, where the inputs give one."""
    macro: tuple[MacroVariable, ...] = MACRO_VARIABLES
    """Which of Goyal's macro variables to use, when there is his file. Your own are always added."""
    macro_lag: int = Field(1, ge=1, le=120)
    """Months between one of Goyal's values and the return it helps to forecast."""
    earnings_lag: int = Field(6, ge=0, le=120)
    """Further months for Goyal's earnings, which are interpolated from later reports."""
    dividends_lag: int = Field(3, ge=0, le=120)
    """The same for Goyal's dividends."""
    leak_threshold: float = Field(0.15, gt=0, le=1)
    """The run stops if a feature's mean rank correlation with its own month's return is beyond this.
    The other leak checks' limits are multiples of it, and at 1 no check is made."""
    fill_industries: bool = False
    """Whether a stock without an industry code takes that of the stocks most like it in the same month."""
    fill_neighbours: int = Field(5, ge=1, le=100)
    """How many of them vote on it."""
    fill_votes: Votes = "uniform"
    """Their votes count the same with "uniform"; with "distance", nearer stocks count for more."""
    fill_without: tuple[str, ...] = ()
    """Your own features that are made from industry codes. Stocks are not compared on these."""

    @field_validator("characteristics", "fill_without")
    @classmethod
    def _named_as_columns_are(cls, names: str | tuple[str, ...]) -> str | tuple[str, ...]:
        return names if names == "all" else tuple(name.strip().lower() for name in names)

    @property
    def takes_interpolated_macro(self) -> bool:
        """Whether Goyal's earnings or dividends are used before the reports behind them came out."""
        safe = FeatureSettings()
        early_earnings = "ep" in self.macro and self.macro_lag - 1 + self.earnings_lag < safe.earnings_lag
        return early_earnings or ("dp" in self.macro and self.macro_lag - 1 + self.dividends_lag < safe.dividends_lag)


class PanelSettings(Section):
    """The settings that decide what the panel holds."""

    inputs: tuple[InputFile, ...] = ()
    reading: ReadingSettings = ReadingSettings()
    universe: UniverseSettings = UniverseSettings()
    features: FeatureSettings = FeatureSettings()
