"""The peer: `python with_distilabel.py PROBLEMS URL MODEL IN_FLIGHT SAMPLES MAX_TOKENS`, where distilabel is installed.

It prints its completion tokens a second, without the time before its first request and after its last reply.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from distilabel.models import OpenAILLM
from distilabel.pipeline import Pipeline
from distilabel.steps import LoadDataFromDicts
from distilabel.steps.tasks import TextGeneration


class Timed(OpenAILLM):
    times: str = ""

    def generate(self, *arguments, **options):
        start = time.time()
        replies = super().generate(*arguments, **options)
        with Path(self.times).open("a") as file:
            end = time.time()
            tokens = sum(sum(reply["statistics"]["output_tokens"]) for reply in replies)
            print(json.dumps([start, end, tokens]), file=file)
        return replies


if __name__ == "__main__":
    problems, url, model, *numbers = sys.argv[1:]
    in_flight, samples, limit = map(int, numbers)
    rows = [{"instruction": json.loads(line)["question"]} for line in Path(problems).read_text().splitlines()]
    with TemporaryDirectory() as folder:
        times = Path(folder, "times")
        sampling = {"max_new_tokens": limit, "temperature": 1.0}
        llm = Timed(model=model, base_url=url, api_key="none", generation_kwargs=sampling, times=str(times))
        with Pipeline("peer", cache_dir=folder) as pipeline:
            step = TextGeneration(llm=llm, input_batch_size=in_flight, num_generations=samples, group_generations=True)
            LoadDataFromDicts(data=rows, batch_size=in_flight) >> step
        pipeline.run(use_cache=False)
        starts, ends, tokens = zip(*map(json.loads, times.read_text().splitlines()), strict=True)
    print(sum(tokens) / (max(ends) - min(starts)))
