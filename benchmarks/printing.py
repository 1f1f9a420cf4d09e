"""Results as the docs' Markdown tables."""

from statistics import mean, stdev


def markdown(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def ratio_row(name, usual, ours, unit):
    return [name, f"{usual:,.2f} {unit}", f"{ours:,.2f} {unit}", f"{usual / ours:.1f}x"]


def over_seeds(scores):
    if len(scores) < 5:
        return ", ".join(f"{score:.2f}" for score in scores)
    return f"{mean(scores):.2f} ± {stdev(scores) / len(scores) ** 0.5:.2f}"
