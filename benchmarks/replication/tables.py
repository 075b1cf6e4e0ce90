"""The tables and the plot of an experiment. The first arm is the baseline."""

from statistics import fmean

from experiment import interval


def show(setting, arms, runs, learning_rates, counts_stage="counts"):
    """Print one table with the starting counts taken as paid for, and one with their tokens counted."""
    baseline, counts = runs[arms[0].name], setting.tokens_of(counts_stage)
    print("Before training:", baseline[0].curve[0].scores)
    print(f"The baseline's live groups in its first five steps: {fmean(fmean(run.live[:5]) for run in baseline):.0%}")
    print(f"The budget is {setting.budget:,} tokens, and the starting counts took {counts:,}.")
    for title, charge in (("With counts that exist already", 0), ("With the counts bought first", counts)):
        print(f"\n{title}\n| Arm | Rate | Last score | Less the baseline's | Hardest third | Tokens to reach | Live |")
        for arm in arms:
            if arm.uses_counts or not charge:
                cells = _cells(runs[arm.name], baseline, setting.budget, charge)
                print(f"| {arm.name} | {learning_rates[arm.name]:g} | {' | '.join(cells)} |")


def _cells(runs, baseline, budget, charge):
    """Return an arm's cells in the table. `charge` is the tokens that it has spent before it trains."""
    theirs = [run.score_at(budget) for run in baseline]
    last = [run.score_at(budget - charge) for run in runs]
    needed = [run.tokens_to_reach(fmean(theirs)) for run in runs]
    shares = [(tokens + charge) / budget for tokens in needed if tokens is not None]
    has_thirds = "hardest" in runs[0].curve[0].scores
    return [
        _percent(last),
        _percent([own - other for own, other in zip(last, theirs, strict=True)], "+"),
        _percent([run.score_at(budget - charge, "hardest") for run in runs]) if has_thirds else "",
        f"{_percent(shares)}%" if len(shares) == len(runs) else f"{len(shares)} of {len(runs)} seeds do",
        f"{fmean(fmean(run.live) for run in runs):.0%}",
    ]


def _percent(values, sign=""):
    mean, reach = interval(values)
    return f"{100 * mean:{sign}.1f} ± {100 * reach:.1f}"


def plot(setting, arms, runs, path):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": ""}
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    charges = {"Counts exist already": 0, "Cold start: measuring is counted": setting.tokens_of("counts")}
    grid = [setting.budget * step / 40 for step in range(41)]
    for panel, (title, charge) in zip(panels, charges.items(), strict=True):
        for number, arm in enumerate(arms):
            shift = charge if arm.uses_counts else 0
            points = [interval([100 * run.score_at(tokens - shift) for run in runs[arm.name]]) for tokens in grid]
            thousands = [tokens / 1000 for tokens in grid]
            if number == 0:  # the baseline
                color, style = "black", {"linewidth": 2.4, "linestyle": "-"}
            else:
                color, style = f"C{number - 1}", {"linewidth": 1.3, "linestyle": "-" if arm.uses_counts else "--"}
            panel.plot(thousands, [mean for mean, _ in points], color=color, label=arm.name, **style)
            edges = ([mean + side * reach for mean, reach in points] for side in (-1, 1))
            panel.fill_between(thousands, *edges, color=color, alpha=0.08, linewidth=0)
        panel.set(title=title, xlabel="Generated tokens (thousands)")
    panels[0].set(ylabel="Held-out accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
