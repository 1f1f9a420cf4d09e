"""What the parts of the section share: the explained models, and what their variables mean."""

from collections.abc import Mapping
from functools import cached_property

import polars as pl

from premia_report.study.content import ReportContent
from premia_schemas.records import ExplanationRecord
from premia_schemas.registry import OWN_FEATURE_MEANING, PAST_SIGNALS, PAST_THEME, UNATTRIBUTED_MEANING

GROUP_NAMES = {"all": "all", "top": "large", "bottom": "small"}
MACRO_MEANINGS = {
    "dp": "the market's dividend-price ratio",
    "ep": "the market's earnings-price ratio",
    "bm": "the market's book-to-market ratio",
    "ntis": "net equity issuance",
    "tbl": "the Treasury bill rate",
    "tms": "the term spread",
    "dfy": "the default spread",
    "svar": "the market's variance",
}


class Explained:
    def __init__(self, study: ReportContent) -> None:
        self.study, self.record = study, study.record(ExplanationRecord)
        self.settings = self.record.settings
        self.drawn = sorted(self.record.drawn, key=lambda model: model != study.lead)
        self.meanings: dict[str, str] = (
            dict(study.tables["features"].select("feature", "meaning").rows()) | PAST_SIGNALS
        )
        self.theme_of: dict[str, str] = dict(study.tables["features"].select("feature", "theme").rows())
        self.theme_of |= dict.fromkeys(PAST_SIGNALS, PAST_THEME)
        varying = study.tables["shap"].filter(pl.col("mean_abs") > 0)
        self.models: list[str] = varying["model"].unique(maintain_order=True).to_list()
        """The models that use any predictor."""
        self.averaged = [model for model in self.models if model not in study.ensembles] or self.models
        """The models that count in a mean over models. An ensemble would count its members a second time."""
        self.has_groups = {"top", "bottom"} <= set(varying["group"])

    def table(self, name: str) -> pl.DataFrame:
        return self.study.tables[name].filter(pl.col("model").is_in(self.models))

    def to_average(self, name: str) -> pl.DataFrame:
        return self.table(name).filter(pl.col("model").is_in(self.averaged))

    @property
    def averaged_over(self) -> str:
        """Whose figures a mean over models holds, for a caption."""
        if len(self.averaged) == 1:
            return f"Of {self.averaged[0]}"
        return "Averaged over the models" + ("" if self.averaged == self.models else ", ensembles aside")

    def mean_shares(self, kind: str) -> pl.DataFrame:
        """variable and share: zero-out importance averaged over the models, largest first."""
        shares = self.to_average("importance").filter(method="zero", kind=kind).drop_nulls("share")
        means = shares.group_by("variable", maintain_order=True).agg(pl.col("share").mean())
        return means.sort("share", descending=True, maintain_order=True)

    def by_shap(self, model: str) -> list[str]:
        """The characteristics, industry aside, by the model's mean absolute SHAP value."""
        sizes = self.table("shap").filter(model=model, group="all", level="characteristic")
        ranked = sizes.sort("mean_abs", descending=True, maintain_order=True)["name"]
        return [name for name in ranked if name in self.meanings]

    @cached_property
    def themes(self) -> dict[str, str]:
        """Each theme's characteristics, as text."""
        members = self.study.tables["features"].group_by("theme").agg(pl.col("feature").str.join(", "))
        past = {PAST_THEME: "signals that mix works out from earlier returns"}
        return dict(members.rows()) | past | {"industry": "the industry dummies", "unattributed": UNATTRIBUTED_MEANING}


def telling(meanings: Mapping[str, str]) -> dict[str, str]:
    """The meanings that say more than the name does."""
    return {name: meaning for name, meaning in meanings.items() if meaning != OWN_FEATURE_MEANING}


def meaning(name: str, meanings: Mapping[str, str]) -> str:
    """Of a characteristic, a predictor such as turn*svar, or an industry. `meanings` are the characteristics'."""
    if name in meanings:
        return meanings[name]
    characteristic, _, macro = name.rpartition("*")
    if characteristic in meanings:
        return f"{meanings[characteristic]}, times {MACRO_MEANINGS.get(macro, macro)}"
    return UNATTRIBUTED_MEANING if name == "Unattributed" else "the industry"


def with_meanings(rows: pl.DataFrame, meanings: Mapping[str, str]) -> pl.DataFrame:
    return rows.with_columns(meaning=pl.Series([meaning(name, meanings) for name in rows["name"]], dtype=pl.String))
