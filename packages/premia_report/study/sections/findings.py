"""The first screen: a verdict on the lead model, and then the questions that a reader brings, each answered."""

from collections.abc import Iterator

from premia_report.blocks import Answer, Block, KeyFigure, Paragraph, Sentences, Verdict
from premia_report.formatting import counted, decimal, listed, percent, signed
from premia_report.study.content import ReportContent
from premia_report.study.sections.accuracy import accuracy_findings, rank_correlation
from premia_report.study.sections.comparisons import rival_findings
from premia_report.study.sections.explanations import driver_findings
from premia_report.study.sections.portfolios.findings import lead_portfolio, portfolio_findings
from premia_report.study.sections.portfolios.long_short import lead_growth
from premia_report.study.sections.portfolios.tables import cost_text, is_gain, microcaps_text
from premia_report.study.sections.portfolios.years import loss_findings, worst_year
from premia_report.study.sections.ranking import ranking_findings
from premia_report.study.sections.strategies import strategy_findings
from premia_schemas.result_tables import CONSTANT_MODEL, SUSPICIOUS_LEAD


def findings(study: ReportContent) -> Iterator[Block]:
    r2: dict[str, float] = dict(study.r2.filter(group="all").select("model", "r2").drop_nulls().rows())
    if not r2:
        yield Verdict("There are no findings yet.", "No test row has a return to score against.")
        return
    constant = r2.pop(CONSTANT_MODEL)
    if not r2:
        yield Verdict(f"Only the constant forecast, {CONSTANT_MODEL}, was scored.", f"Its R² is {decimal(constant)}%.")
        return
    may_leak = not study.simulated and study.horizon_name == "monthly"
    suspects = [model for model, value in r2.items() if may_leak and value - constant > SUSPICIOUS_LEAD]
    text = f"{study.lead} looks too good to be true." if study.lead in suspects else _verdict(study)
    yield Verdict(text, _grounds(study), list(_key_figures(study)))
    yield Sentences("warning", [_leak_warning(suspects)] if suspects else [])
    yield from lead_growth(study)
    yield Sentences("caveats", study.panel.caveats)
    yield Answer("Would it have made money?", list(portfolio_findings(study)), "Portfolios")
    yield Answer("How bad did it get?", list(loss_findings(study)), "Portfolios")
    yield Answer("What could a fund have kept?", list(strategy_findings(study)), "Strategies")
    yield Answer("How accurate is it?", list(accuracy_findings(study)), "Accuracy")
    yield Answer("Is another model better?", list(rival_findings(study)), "Comparisons")
    yield Answer("What drives it?", list(driver_findings(study)), "Explanations")
    yield Answer("What is the latest ranking?", list(ranking_findings(study)), "Ranking")
    if set(study.accuracy_notes) - set(study.panel.caveats):
        yield Paragraph("Before you quote these figures, read what the Accuracy section says of their limits.")


def _verdict(study: ReportContent) -> str:
    lead, whole, large = study.lead, lead_portfolio(study), lead_portfolio(study, "no_microcaps")
    if study.is_short:
        return f"It is too early to judge {lead}, on {counted(study.months, 'test month')}."
    if whole and is_gain(whole["net_t"]):
        if large and not is_gain(large["net_t"]):
            return f"{lead} earned a significant return after costs, but not without {microcaps_text(study)}."
        return f"{lead} earned a significant return after costs."
    if whole and is_gain(whole["t"]):
        return f"{lead} earned a significant return before costs, but not after."
    if is_gain(rank_correlation(study)[1]):
        unpaid = ", but earned no significant return" if whole else ""
        return f"{lead} ranks stocks better than chance{unpaid}."
    return f"There is no clear evidence that {lead} ranks stocks better than chance."


def _grounds(study: ReportContent) -> str:
    sentences = [f"{study.lead} is {study.why_lead}."]
    if whole := lead_portfolio(study):
        sentences.append(
            "Each month the backtest buys its top tenth of stocks and sells its bottom tenth short, "
            f"{whole['weighting']}-weighted, at {cost_text(study)} a trade."
        )
    if study.panel.caveats:
        sentences.append("The data has caveats, below.")
    return " ".join(sentences)


def _key_figures(study: ReportContent) -> Iterator[KeyFigure]:
    if whole := lead_portfolio(study):
        yield KeyFigure(
            "Sharpe ratio after costs", decimal(whole["net_sharpe"]), f"{decimal(whole['sharpe'])} before costs"
        )
        t = f"t {decimal(whole['net_t'])}, over {counted(whole['months'], 'month')}"
        yield KeyFigure("Monthly return after costs", percent(whole["net_mean"], 2), t)
        if worst := worst_year(study):
            yield KeyFigure("Worst year after costs", f"{signed(100 * worst[1], 1)}%", worst[0])
    correlation, t_ranks = rank_correlation(study)
    yield KeyFigure("Rank correlation", decimal(correlation, 3), f"with returns; t {decimal(t_ranks)}")


def _leak_warning(suspects: list[str]) -> str:
    return (
        f"Suspect a leak: the R² of {listed(suspects)} is more than {SUSPICIOUS_LEAD:g} points above the "
        "constant forecast's. Published results on real stocks stay far below that. Before you rely on "
        "anything here, check that every input was known before the month that it forecasts."
    )
