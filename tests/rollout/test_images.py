"""Problems with images, from the request to the gradient."""

import base64
from io import BytesIO

import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from hardset.pipeline import measure, train
from hardset.rollout.solver import Solver
from tests.support.files import kept, rejected, write_jsonl
from tests.support.tiny import save_tiny_vision_model


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    return save_tiny_vision_model(tmp_path_factory.mktemp("seeing"))


@pytest.fixture
def figures(tmp_path):
    Image.new("RGBA", (40, 20), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.new("RGB", (20, 60), "red").save(tmp_path / "red.bmp")
    shown = [["clear.png"], ["red.bmp"], ["red.bmp", "clear.png"], []]
    row = {"answer": "5", "solution": "It is \\boxed{5}."}
    rows = [{"question": "<image>" * len(names) + "What is 4 + 1?", "images": names, **row} for names in shown]
    return write_jsonl(tmp_path / "in.jsonl", rows)


def test_a_server_is_shown_each_image_on_white_and_they_share_no_samples(figures, server, toy, tmp_path):
    manifest = measure(figures, tmp_path / "out", **toy, rollouts=1, concurrency=1, processor_kwargs={"max_pixels": 9})
    assert manifest.tokens.bought.samples == manifest.counts.kept == 4
    contents = [request["messages"][-1]["content"] for request in server.requests]
    urls = [part["image_url"]["url"] for parts in contents if isinstance(parts, list) for part in parts[:-1]]
    colours = [Image.open(BytesIO(base64.b64decode(url.split(",")[1]))).getpixel((0, 0)) for url in urls]
    assert sorted(colours) == [(255, 0, 0)] * 2 + [(255, 255, 255)] * 2
    assert "<image>" not in str(contents)
    assert server.requests[0]["mm_processor_kwargs"] == {"max_pixels": 9}


def test_a_text_model_is_never_measured_blind(figures, tiny_model, tmp_path):
    measure(figures, tmp_path / "out", model=tiny_model, rollouts=1, max_tokens=2, prompt="{{ question }}")
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["unsupported"] * 3


@pytest.mark.parametrize("options", [{}, {"do_image_splitting": False}], ids=str)
def test_transformers_decodes_as_stock_generate_does(figures, seeing, options, tmp_path, monkeypatch):
    replies, graded = {}, Solver._graded

    async def watched(self, problem, *arguments):
        found = await graded(self, problem, *arguments)
        first_sample, _ = found[0]
        replies[problem.id] = first_sample.text
        return found

    monkeypatch.setattr(Solver, "_graded", watched)
    greedy = {"temperature": 0, "max_tokens": 5, "prompt": "{{ question }}", "processor_kwargs": options}
    measure(figures, tmp_path / "out", model=seeing, rollouts=2, fixed=True, **greedy)
    assert len(set(replies.values())) >= 3
    processor, model = AutoProcessor.from_pretrained(seeing), AutoModelForImageTextToText.from_pretrained(seeing)
    row = kept(tmp_path / "out")[1]
    parts = [{"type": "image"}, {"type": "text", "text": "What is 4 + 1?"}]
    text = processor.apply_chat_template([{"role": "user", "content": parts}], add_generation_prompt=True)
    inputs = processor(text=text, images=[Image.open(tmp_path / "red.bmp")], return_tensors="pt", **options)
    tokens = model.generate(**inputs, max_new_tokens=5, do_sample=False)[0, -5:]
    assert replies[row["id"]] == processor.decode(tokens, skip_special_tokens=True)


def test_sft_and_rl_reach_the_vision_tower(figures, seeing, tmp_path, monkeypatch):
    # A model of random weights never answers, so it is rewarded for its first token.
    # The batch's first problem always gets 0, so that not every group is live.
    def reward(completion_ids, problem, **_):
        return [0 if each == problem[0] else ids[0] % 2 for ids, each in zip(completion_ids, problem, strict=True)]

    monkeypatch.setattr("hardset.train.worker.accuracy_reward", lambda *_: reward)
    small = {
        "steps": 2,
        "group_size": 4,
        "prompts_per_step": 4,
        "max_tokens": 3,
        "batch_size": 2,
        "learning_rate": 1e-2,
    }
    manifest = train(figures, tmp_path / "out", model=seeing, sft_epochs=1, **small)
    assert manifest.counts.kept == 4
    assert 0 < manifest.stats["training"][0]["live_groups"] < 1
    folders = (seeing, tmp_path / "out" / "sft-0", tmp_path / "out" / "final")
    towers = [AutoModelForImageTextToText.from_pretrained(folder).model.vision_model for folder in folders]
    assert len({torch.nn.utils.parameters_to_vector(tower.parameters()).sum().item() for tower in towers}) == 3
    assert measure(figures, tmp_path / "m", model=str(folders[-1]), rollouts=1, max_tokens=2).counts.kept == 4
