"""Results as the docs' Markdown tables."""


def markdown(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def ratio_row(name, usual, ours, unit):
    return [name, f"{usual:,.2f} {unit}", f"{ours:,.2f} {unit}", f"{usual / ours:.1f}x"]
