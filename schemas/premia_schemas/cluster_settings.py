"""The [clusters] section of study.toml."""

from typing import Literal

from pydantic import Field

from premia_schemas.section import Section

MapName = Literal["pca", "tsne", "umap"]
MAP_TITLES: dict[MapName, str] = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}
TableScale = Literal["standard", "rank", "none"]
Votes = Literal["uniform", "distance"]


class Grouping(Section):
    """How any rows are clustered and mapped."""

    k: int | None = Field(None, ge=1, le=50)
    """How many clusters. Leave it out to let the gap statistic choose."""
    max_k: int = Field(10, ge=2, le=50)
    """The gap statistic tries up to this many clusters, and more while the gap is still rising."""
    k_limit: int = Field(50, ge=2, le=50)
    """It never tries more than this many."""
    sample: int = Field(1000, ge=50, le=10_000)
    """Past this many stocks, a seeded sample of this size chooses k, is mapped, and gets SHAP vectors."""
    maps: tuple[MapName, ...] = ("pca", "tsne")
    """Any of "pca", "tsne" and "umap". UMAP's library is slow to start, which every run then pays for."""


class _Subject(Section):
    enabled: bool = True
    """Whether a run makes them."""
    month: str | None = Field(None, pattern=r"^[12]\d{3}-(0[1-9]|1[0-2])$")
    """The test month to describe, as "2016-12". Leave it out for the latest."""
    model: str | None = None
    """Whose forecasts and SHAP vectors to use. Leave it out for the most accurate model that has them."""


class ClusterSettings(Grouping, _Subject):
    """Which stocks are alike in one month, by characteristics and by SHAP vectors. No forecast depends on it."""


class TableClusterSettings(Grouping):
    """The options of `premia cluster`."""

    sample: int = Field(3000, ge=50, le=10_000)
    maps: tuple[MapName, ...] = ("pca", "tsne", "umap")
    scale: TableScale = "standard"
    neighbours: int = Field(5, ge=1, le=100)
    votes: Votes = "uniform"
    seed: int = Field(0, ge=0, lt=2**32)
