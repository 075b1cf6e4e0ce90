"""What `plan` prints: the samples, tokens and dollars that each stage is expected to buy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardset.cli.display import drawn, plain, results_console
from hardset.cli.summary import tasks_in_words
from hardset.curate.stage import Table

if TYPE_CHECKING:
    from hardset.pipeline.planning import StagePlan

_LEGEND = (
    "'if fixed' is the samples to buy if none stopped early, and 'at most' is the completion tokens if each of those "
    "ran to max_tokens. Pass rates that the store does not have are assumed, and any rewrite is taken to pass."
)


def show_plan(stages: Sequence["StagePlan"]) -> None:
    names = ("rows in", "in store", "to buy", "if fixed", "prompt tokens", "completion tokens", "at most", "cost")
    rows, console = [], results_console()
    for each in stages:
        counts = (
            each.stored,
            each.samples,
            each.fixed,
            each.prompt_tokens,
            each.completion_tokens,
            each.most_completion_tokens,
        )
        cells = [f"{count:,}" if count is not None and each.samples + each.stored else "-" for count in counts]
        rows.append([each.stage, f"{each.rows:,}", *cells, "-" if each.cost is None else f"${each.cost:,.2f}"])
    console.print(drawn(Table(["stage", *names], rows)))
    if tasks := tasks_in_words(next((each.tasks for each in stages if each.tasks), None)):
        console.print(plain(f"Tasks: {tasks}."), soft_wrap=True)
    costs = [each.cost for each in stages if each.cost is not None]
    tokens = sum(each.prompt_tokens + each.completion_tokens for each in stages)
    price = f"about ${sum(costs):,.2f}" if costs else "set input_price and output_price for a cost"
    console.print(plain(f"Expect {sum(each.samples for each in stages):,} samples and {tokens:,} tokens; {price}."))
    for needs in filter(None, (each.memory for each in stages)):
        console.print(plain(needs), soft_wrap=True)
    if any(each.samples for each in stages):
        console.print(_LEGEND, soft_wrap=True)
    if not all(each.knows_lengths for each in stages):
        console.print("With no stored sample to go by, completions are taken to be half of max_tokens.")
