"""Whether verl's own dataset class and scorers accept an export. Run it where verl and hardset are installed.

    python benchmarks/verl_export.py EXPORT TOKENIZER

Each row's reference solution and a wrong reply are scored by verl's default scorer, and by hardset's as verl loads it.
verl runs programs without a sandbox, so give it only code problems whose reference solutions you trust.
"""

import sys
from collections import Counter
from pathlib import Path

from omegaconf import OmegaConf
from transformers import AutoTokenizer
from verl.trainer.ppo.reward import get_custom_reward_fn
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.utils.reward_score import default_compute_score


def main(export, tokenizer):
    files = [str(path) for path in sorted(Path(export, "data").glob("*.parquet"))]
    config = OmegaConf.create({"max_prompt_length": 4096, "filter_overlong_prompts_workers": None})
    dataset = RLHFDataset(files, AutoTokenizer.from_pretrained(tokenizer), config)
    custom = {"path": "pkg://hardset.verify", "name": "verl_reward"}
    ours = get_custom_reward_fn(OmegaConf.create({"reward": {"custom_reward_function": custom}}))
    batch, full_marks = collate_fn(list(dataset)), Counter()
    for place, solution in enumerate(batch["worked_solution"]):
        row = {name: batch[name][place] for name in ("data_source", "extra_info")}
        right = f"```python\n{solution}\n```" if batch["ability"][place] == "code" else solution
        for kind, reply in {"reference": right, "wrong": "\\boxed{-987} ```python\nprint(-987)\n```"}.items():
            for name, scorer in {"verl": default_compute_score, "hardset": ours}.items():
                truth = batch["reward_model"][place]["ground_truth"]
                full_marks[f"{name} on the {kind}"] += scorer(solution_str=reply, ground_truth=truth, **row) == 1
    print(f"{len(dataset)} rows. Full marks: {dict(full_marks)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
