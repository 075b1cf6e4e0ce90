"""Each algorithm is its function in `advantages`, and these settings of TRL's GRPOConfig."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

from hardset.errors import HardsetError
from hardset.settings import unknown
from hardset.train import advantages

_TOTALS = {"multi_objective_aggregation": "sum_then_normalize", "scale_rewards": "group"}


class Algorithm(NamedTuple):
    defaults: Mapping[str, Any]
    """The settings that the algorithm's paper has, which a user may change."""
    needs: Mapping[str, Any] = {}
    """The settings without which it would be another algorithm."""

    @property
    def is_stock(self) -> bool:
        """Say whether TRL works out this algorithm's advantages unaided."""
        return not self.needs


ALGORITHMS = {
    "grpo": Algorithm({}),
    "dr_grpo": Algorithm({"loss_type": "dr_grpo", "scale_rewards": "none"}),
    "dapo": Algorithm({"epsilon_high": 0.28, "mask_truncated_completions": True}),
    "gspo": Algorithm(
        {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 3e-4, "epsilon_high": 4e-4}
    ),
    "dgpo": Algorithm({}, _TOTALS | {"loss_type": "dapo"}),
    "krpo": Algorithm({"loss_type": "grpo"}, _TOTALS),
    "gpg": Algorithm({"vllm_importance_sampling_correction": False}, _TOTALS | {"beta": 0}),
    "grpo_ad": Algorithm({}, _TOTALS),
}


def find(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]


def keywords(name: str) -> dict[str, Any]:
    """Return the keywords of an algorithm's advantage function, with their defaults."""
    _rewards, *options = signature(getattr(advantages, name)).parameters.values()
    return {option.name: option.default for option in options}


def check(name: str, options: Mapping[str, Any], config: Any) -> None:
    """Fail unless TRL's config and the advantage options suit the algorithm."""
    algorithm = find(name)
    for key, needed in algorithm.needs.items():
        if (found := getattr(config, key)) != needed:
            raise HardsetError(f"{name} needs {key}={needed!r}, found {found!r}")
    known = {key: value for key, value in keywords(name).items() if key != "accuracy" and not algorithm.is_stock}
    for key, value in options.items():
        if key not in known:
            raise HardsetError(f"{name} has no advantage option '{key}'; it has {', '.join(known) or 'none'}")
        if isinstance(known[key], bool):
            wanted, is_valid = "true or false", isinstance(value, bool)
        else:
            wanted = "a number above 0"
            is_valid = isinstance(value, int | float) and not isinstance(value, bool) and value > 0
        if not is_valid:
            raise HardsetError(f"advantage_options.{key} should be {wanted}, found {value!r}")
