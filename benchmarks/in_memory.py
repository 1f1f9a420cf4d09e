"""A study in memory against a stored one, from the same frames to the same report.

Memory is the peak less what the process held with the frames in hand. It stops unless the forecasts agree to the bit.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import premia
from benchmarks.markets import MARKETS, market_files
from benchmarks.measuring import alone, peak_gigabytes, seconds_and_result
from benchmarks.printing import markdown, ratio_row


def in_memory(frames, models, years, folder):
    panel = premia.Panel.from_frame(frames[0], inputs=frames[1:])
    result = premia.walk_forward(panel, models, years=years, progress=False)
    result.report(folder / "report.html")
    return result


def stored(frames, models, years, folder):
    study = premia.Study.init(folder, frames, progress=False, **({"models": models} if models else {}))
    study.run(years=years, progress=False)
    return study


def measure(side, files, models, years):
    frames = [pl.read_csv(file, infer_schema_length=None) for file in files]
    peak_gigabytes()
    held = peak_gigabytes()
    with TemporaryDirectory() as folder:
        seconds, result = seconds_and_result(lambda: side(frames, models, years, Path(folder)))
        with warnings.catch_warnings(action="ignore", category=premia.PartialResultsWarning):
            return seconds, peak_gigabytes() - held, result.table("forecasts")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", choices=MARKETS, default="tenth")
    parser.add_argument("--models", nargs="+", help="By default, the default preset's.")
    parser.add_argument("--years", nargs="+", type=int, help="By default, every test year.")
    chosen = parser.parse_args()
    files = market_files(chosen.market)
    folder, memory = (alone(measure, side, files, chosen.models, chosen.years) for side in (stored, in_memory))
    if not folder[2].equals(memory[2]):
        raise SystemExit("The forecasts differ.")
    print(f"All {len(memory[2]):,} forecasts are equal to the bit.\n")
    rows = [ratio_row("time", folder[0], memory[0], "s"), ratio_row("memory", folder[1], memory[1], "GB")]
    markdown(["simulated market", "stored", "in memory", "ratio"], rows)


if __name__ == "__main__":
    main()
