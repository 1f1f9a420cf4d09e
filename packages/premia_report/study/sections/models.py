"""What each model's short name stands for."""

from collections.abc import Iterator

from premia_report.blocks import Block, Column, Table
from premia_report.columns import names
from premia_report.study.content import ReportContent


def models(study: ReportContent) -> Iterator[Block]:
    if described := [model for model in study.models if model in study.descriptions]:
        descriptions = Column("What it is", [study.descriptions[model] for model in described], "text")
        yield Table("The models", [names("Model", described), descriptions])
