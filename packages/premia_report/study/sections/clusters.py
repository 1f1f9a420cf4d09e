"""Which stocks are alike in one month, and how well missing industry codes were filled."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from premia_report.blocks import Block, Column, Heading, Paragraph, Sentences, Table
from premia_report.clusters import ClusterView, agreement, cluster_blocks, map_blocks, verdict
from premia_report.columns import names, numbers
from premia_report.formatting import counted, percent
from premia_report.study.content import ReportContent
from premia_schemas.records import StockClusterRecord
from premia_schemas.result_tables import CLUSTER_COLUMNS, CLUSTER_TABLES


def clusters(study: ReportContent) -> Iterator[Block]:
    found = study.record(StockClusterRecord) if study.has(StockClusterRecord) else StockClusterRecord()
    if found.spaces:
        yield Paragraph(
            f"Which stocks were alike at the start of {found.month}, by k-means. Clusters only describe: no "
            f"forecast depends on them. The forecasts shown are those of {found.model}."
        )
    if found.notes:
        yield Sentences("caveats", found.notes)
    for space in found.spaces:
        yield from _space(study, space, found)
    if len(record := study.tables.get("industry_fill", pl.DataFrame())):
        yield from _industry_fill(record)


def _space(study: ReportContent, space: str, found: StockClusterRecord) -> Iterator[Block]:
    tables, record = study.tables, found.spaces[space]
    plain = {theirs: ours for ours, theirs in CLUSTER_COLUMNS.items()}
    parts = {
        part: tables[name].filter(space=space).rename(plain, strict=False) for part, name in CLUSTER_TABLES.items()
    }
    if named := study.panel.industry_names:
        label = pl.col("label").cast(pl.String).replace({str(code): name for code, name in named.items()})
        parts = {part: table.with_columns(label) if "label" in table else table for part, table in parts.items()}
    rows = parts["members"].select("name").with_row_index("row")
    parts["maps"] = parts["maps"].join(rows, "name", maintain_order="left")
    view = ClusterView(parts, record, "stock", "industry", "k under [clusters]", "k_limit under [clusters]")
    if space == "shap":
        view = replace(view, directions=("lowered by", "raised by"))
        yield Heading("By what moves their forecasts")
        drawn = f" They are a seeded sample of the month's {found.stocks:,}." if record.rows < found.stocks else ""
        compared = (
            f"Stocks are compared on their SHAP values in {found.model}, so a cluster holds those that the model "
            f"likes or dislikes for the same reasons.{drawn}"
        )
    else:
        yield Heading("By their characteristics", is_open=True)
        compared = f"Stocks are compared on the ranks of {counted(record.variables, 'characteristic')}."
    yield Paragraph(" ".join(filter(None, [compared, verdict(view), agreement(view)])))
    yield from cluster_blocks(view)
    yield from map_blocks(view)


def _industry_fill(record: pl.DataFrame) -> Iterator[Block]:
    total = record.drop("month").sum().row(0, named=True)
    yield Heading("Filled industry codes")
    if not total["held_out"]:
        yield Paragraph("No month has enough stocks with an industry code to fill others from.")
        return
    right, by_commonest = (total[name] / total["held_out"] for name in ("right", "right_by_commonest"))
    yield Paragraph(
        f"Of {counted(total['missing'], 'stock-month')} without a code, {total['filled']:,} took that of the stocks "
        "most like them in the same month, and are flagged in the panel's column industry_filled. Tried on stocks "
        f"whose codes were hidden ({counted(total['held_out'], 'stock-month')}), the vote was right for "
        f"{percent(right)}. Always answering with the commonest industry was right for {percent(by_commonest)}. "
        "Stocks that really lack a code often lack other data too, and may be harder."
    )
    if right <= by_commonest:
        yield Sentences("warning", ["The filled codes are no better than a guess. Set fill_industries = false."])
    years = record.group_by(pl.col("month").dt.year()).sum().sort("month")
    shares = [
        Column(
            title, [percent(hits / of if of else None) for hits, of in years.select(name, "held_out").rows()], "number"
        )
        for title, name in (("Vote right", "right"), ("Commonest right", "right_by_commonest"))
    ]
    counts = [
        numbers(name.replace("_", " ").capitalize(), years[name], 0) for name in ("missing", "filled", "held_out")
    ]
    yield Table("Filling by year", [names("Year", years["month"]), *counts, *shares], for_reference=True)
