"""Rounds in which the sides take turns, and the tables that show them."""

import statistics
import sys
import time

ROUNDS = 3
BUDGET_S = 12


def alternate(*sides, budget_s=BUDGET_S, rounds=ROUNDS):
    """Calls each side in turn, round after round, and gives each side's list of results.

    No round starts once the budget is spent, so a slow peer gets only one.
    """
    results, start = [[] for _ in sides], time.monotonic()
    for turn in range(rounds):
        if turn and time.monotonic() - start > budget_s:
            break
        for side, own in zip(sides, results, strict=True):
            own.append(side(turn))
    return results


def repeats(ms):
    """Enough inferences of that length to fill about half a second."""
    return max(1, min(200, round(500 / ms)))


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values):
    """The median, and half the range as a share of it."""
    middle = statistics.median(values)
    half = (max(values) - min(values)) / 2 / middle
    return number(middle) + (f" ±{half:.0%}" if len(values) > 1 else " (once)")


def ratio(above, below):
    return statistics.median(above) / statistics.median(below)


def megabytes(size):
    return f"{size / 1e6:,.0f}"


def note(text):
    print(text, file=sys.stderr, flush=True)


def print_table(title, header, rows):
    if not rows:
        return
    print(f"### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |")
    print(flush=True)
