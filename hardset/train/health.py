"""Signs that training is going wrong, in plain words. Pure functions of what the trainer logs."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

WINDOW = 8
"""The number of the latest logged steps that are judged."""
VLLM_WEIGHT = "sampling/importance_sampling_ratio/mean"
"""The mean weight that TRL's correction for vLLM's mismatch leaves on the loss. It should be near 1."""
_TAIL, _RUN = 256, 8


def is_looping(tokens: Sequence[int]) -> bool:
    """Say whether over half of the runs of 8 tokens at a completion's end are repeats."""
    tail = tokens[-_TAIL:]
    runs = [tuple(tail[start : start + _RUN]) for start in range(len(tail) - _RUN + 1)]
    return 2 * len(set(runs)) < len(runs)


def concerns(history: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Yield a name for each sign of trouble in the logged steps, and what to tell the user."""

    def mean(key: str, steps: Sequence[Mapping[str, Any]] = history[-WINDOW:]) -> float:
        return fmean([step[key] for step in steps if step.get(key) is not None] or [0])

    live, cut_off, looping = mean("live_groups"), mean("completions/clipped_ratio"), mean("completions/looping_ratio")
    if live <= 0.05:
        if mean("accuracy") > 0.5:
            why = "The problems are too easy: measure them, and keep those under a max_pass_rate"
        else:
            why = "The model almost never succeeds: check the prompt and the grader, or add prefixes or easier problems"
        share = f"only {live:.0%} of the groups have" if live else "no group has"
        yield "dead", f"Next to nothing is being learnt, as {share} rollouts with different rewards. {why}."
    if cut_off > 0.5:
        yield "cut_off", f"{cut_off:.0%} of the rollouts are cut off at the token limit. Raise it, if they need more."
    if looping > 0.2:
        yield (
            "looping",
            f"{looping:.0%} of the rollouts end by repeating themselves. The learning rate may be too high.",
        )
    has_vllm_weight = any(step.get(VLLM_WEIGHT) is not None for step in history[-WINDOW:])
    weight = mean(VLLM_WEIGHT)
    if has_vllm_weight and weight < 0.8:
        yield (
            "vllm_weight",
            f"TRL's correction for vLLM's mismatch weights the loss by {weight:.2f} on average, so much of the "
            'gradient is lost. Set trl.vllm_importance_sampling_mode = "token_truncate".',
        )
    first, last = mean("entropy", history[:WINDOW]), mean("entropy")
    if last < first / 4:
        yield "entropy", f"Entropy fell from {first:.2g} to {last:.2g}, so the model has all but stopped exploring."
