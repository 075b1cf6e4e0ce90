import asyncio
import os
from collections import Counter
from contextlib import closing
from importlib.util import find_spec

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from hardset import HardsetError
from hardset.pipeline import measure
from hardset.rollout.engines import transformers_backend
from hardset.rollout.engines.local import end_tokens
from hardset.rollout.engines.pool import Engines
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.identity import identify
from hardset.rollout.settings import Generation
from tests.support.files import kept, rejected, write_jsonl
from tests.support.tiny import CONTEXT, save_tiny_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["What is 2 + 2?", "Name the capital of France, and then say why people like to visit it.", "Hi"]


def generate(jobs, **settings):
    """Send all the jobs at once, and return the samples of each. A job is (text, seed, n)."""
    settings = Generation(**settings)

    async def all_of(engine):
        asked = [engine.generate([{"role": "user", "content": text}], settings, seed, n) for text, seed, n in jobs]
        return await asyncio.gather(*asked)

    with closing(Engines()) as engines:
        return asyncio.run(all_of(engines.open(settings, "", ReplyMonitor())))


def texts(jobs, **settings):
    return [[sample.text for sample in samples] for samples in generate(jobs, **settings)]


def stock_greedy(name, prompt, tokens, **options):
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
    )
    output = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, **options)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize("engine", ["transformers", "vllm"])
def test_a_real_model_decodes_a_padded_batch_as_stock_generate_does_one_by_one(engine):
    options = {}
    if engine == "vllm":
        if not find_spec("vllm"):
            pytest.skip("vLLM is not installed")
        options = {"dtype": "float32", "max_model_len": 256, "enforce_eager": True}
    settings = {"max_tokens": 14, "temperature": 0, "repetition_penalty": 1.2, "engine_options": options}
    found = texts([(question, None, 2) for question in QUESTIONS], model=SMOL, engine=engine, **settings)
    assert found == [[stock_greedy(SMOL, question, 14, repetition_penalty=1.2)] * 2 for question in QUESTIONS]


@pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed")
def test_vllms_context_is_the_jobs_and_grows_for_a_longer_prompt(monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr("hardset.rollout.engines.vllm_backend.PROMPT_ROOM", 64)
    prompts = [QUESTIONS[0], "Count on: " + ", ".join(map(str, range(40)))]
    settings = {"max_tokens": 8, "temperature": 0, "engine_options": {"dtype": "float32", "enforce_eager": True}}
    found = texts([(prompt, None, 1) for prompt in prompts], model=SMOL, engine="vllm", **settings)
    assert found == [[stock_greedy(SMOL, prompt, 8)] for prompt in prompts]
    assert caplog.text.count("loading the model again") == 1


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(tiny_model):
    settings = {"model": tiny_model, "max_tokens": 12}
    together = texts([("1 2", 10, 8), ("2 2 1 1 2", 50, 3)], **settings)
    alone = texts([("1 2", 10 + i, 1) for i in range(8)], **settings, engine_options={"batch_size": 1})
    assert together[0] == [text for (text,) in alone]
    assert len(set(together[0])) > 3


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [0.5, 0.3, 0.15, 0.05]),
        ({"temperature": 0.5}, [0.25, 0.09, 0.0225, 0.0025]),
        ({"temperature": 0}, [1, 0, 0, 0]),
        ({"top_k": 2}, [0.5, 0.3, 0, 0]),
        ({"top_p": 0.9}, [0.5, 0.3, 0.15, 0]),
        ({"min_p": 0.4}, [0.5, 0.3, 0, 0]),
    ],
)
def test_tokens_are_drawn_with_the_right_probabilities(settings, weights):
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05]).log().repeat(1000, 1)
    uniforms = [step / 1000 for step in range(1000)]
    seen = torch.zeros(1000, 1, dtype=torch.long)
    drawn = Counter(transformers_backend.pick_tokens(logits, seen, uniforms, Generation(**settings)).tolist())
    assert [drawn[token] / 1000 for token in range(4)] == pytest.approx([w / sum(weights) for w in weights], abs=0.002)
    assert all(drawn[token] == 0 for token in range(4) if not weights[token])


def test_the_models_own_generation_config_is_ignored(tiny_model, tmp_path):
    opinionated = save_tiny_model(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"do_sample": true, "top_k": 1, "eos_token_id": 1}')
    assert texts([("1", 0, 8)], model=opinionated, max_tokens=9) == texts([("1", 0, 8)], model=tiny_model, max_tokens=9)


def test_token_counts_and_truncation(tiny_model):
    (samples,) = generate([("1 2", 0, 40)], model=tiny_model, max_tokens=3, chat_template_kwargs={"lead": "11"})
    assert sum(sample.prompt_tokens for sample in samples) == 6
    assert {sample.completion_tokens for sample in samples if sample.truncated} == {3}
    assert {sample.completion_tokens for sample in samples if not sample.truncated} == {1, 2, 3}


def test_a_completion_ends_where_the_context_does(tiny_model):
    (samples,) = generate([("1" * (CONTEXT - 3), 0, 20)], model=tiny_model, max_tokens=50)
    assert {sample.completion_tokens for sample in samples if sample.truncated} == {2}


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_sample(tiny_model, monkeypatch):
    expected = texts([("1 2", 0, 8)], model=tiny_model, max_tokens=12)
    advance = transformers_backend._Batch.advance

    def cramped(batch):
        if len(batch.rows) > 2 and batch.rows[0].tokens:
            raise torch.OutOfMemoryError
        advance(batch)

    monkeypatch.setattr(transformers_backend._Batch, "advance", cramped)
    assert texts([("1 2", 0, 8)], model=tiny_model, max_tokens=12) == expected


def test_an_over_long_prompt_is_rejected_and_the_run_goes_on(tiny_model, tmp_path):
    rows = [{"question": "2" * CONTEXT, "answer": "1"}, {"question": "1", "answer": "1"}]
    path = write_jsonl(tmp_path / "in.jsonl", rows)
    measure(path, tmp_path / "out", model=tiny_model, max_tokens=4, prompt="{{ question }}")
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["prompt_too_long"]
    assert [row["rollouts"] for row in kept(tmp_path / "out")] == [16]


def test_errors_of_a_local_model_are_named(tiny_model, problems, tmp_path):
    with pytest.raises(HardsetError, match="whole context is 96"):
        measure(problems, tmp_path / "out", model=tiny_model)
    with pytest.raises(HardsetError, match=r"has no config\.json"):
        measure(problems, tmp_path / "out", model=str(tmp_path))
    broken = save_tiny_model(tmp_path / "broken")
    (tmp_path / "broken" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(HardsetError, match="broken failed to run"):
        measure(problems, tmp_path / "out", model=broken)


def test_a_folder_is_known_by_its_weights_and_not_its_name(tiny_model, tmp_path):
    last = save_tiny_model(tmp_path / "last")
    (tmp_path / "last" / "optimizer.pt").write_bytes(b"no part of the model")
    assert identify(Generation(model=last)) == identify(Generation(model=tiny_model))
    times = (tmp_path / "last" / "model.safetensors").stat()
    save_tiny_model(tmp_path / "last", seed=1)
    os.utime(tmp_path / "last" / "model.safetensors", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert identify(Generation(model=last)) != identify(Generation(model=tiny_model))


def test_a_hub_model_is_known_by_its_commit():
    name, commit = identify(Generation(model=SMOL)).split("@")
    assert (name, len(commit)) == (f"hub:{SMOL}", 40)


def test_an_adapter_is_applied_and_known_by_its_base_too(tmp_path):
    from peft import LoraConfig, get_peft_model

    base, adapter = save_tiny_model(tmp_path / "base"), str(tmp_path / "adapter")
    lora = LoraConfig(target_modules=["o_proj"], init_lora_weights=False, lora_alpha=256)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(adapter)
    AutoTokenizer.from_pretrained(base).save_pretrained(adapter)
    assert texts([("1", 0, 8)], model=adapter, max_tokens=9) != texts([("1", 0, 8)], model=base, max_tokens=9)
    before = identify(Generation(model=adapter))
    save_tiny_model(tmp_path / "base", seed=1)
    assert identify(Generation(model=adapter)) != before


def test_a_base_model_stops_at_its_templates_end_of_turn(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model, eos_token="<pad>", extra_special_tokens=["<end>"])
    assert end_tokens(tokenizer) == [0, 1]


@pytest.mark.parametrize("engine", ["transformers", "vllm"])
def test_one_line_ends_a_reply_at_its_line_break(engine):
    if engine == "vllm" and not find_spec("vllm"):
        pytest.skip("vLLM is not installed")
    options = {"dtype": "float32", "max_model_len": 256, "enforce_eager": True} if engine == "vllm" else {}
    settings = {"max_tokens": 12, "temperature": 0, "one_line": True, "engine_options": options}
    prompt = "Q: What is 4 times 5?\nA: 20\nQ: What is 6 times 6?\nA:"
    ((sample,),) = generate([(prompt, None, 1)], model="HuggingFaceTB/SmolLM2-135M", engine=engine, **settings)
    assert (sample.text, sample.truncated, sample.completion_tokens) == (" 36", False, 4)


def test_one_line_is_asked_of_a_server_and_has_samples_of_its_own(problems, toy, server, tmp_path):
    measure(problems, tmp_path / "whole", **toy, rollouts=1)
    assert measure(problems, tmp_path / "line", **toy, rollouts=1, one_line=True).tokens.reused.samples == 0
    assert [request.get("stop") for request in server.requests] == [None] * 10 + [["\n"]] * 10


def test_a_prompt_that_was_read_before_gives_the_same_samples_and_is_not_read_again(tiny_model, monkeypatch):
    settings = Generation(model=tiny_model, max_tokens=6)
    read, forward = [], transformers_backend._Batch._forward

    def watched(batch, new_ids, mask):
        is_reading_prompts = new_ids.shape[1] > 1
        if is_reading_prompts:
            read.extend(mask.sum(1).tolist())
        return forward(batch, new_ids, mask)

    async def in_rounds(engine):
        for prompts in (["1 2 1 2 1", "21"], ["21", "2 2 1", "1 2 1 2 1"]):
            asked = [engine.generate([{"role": "user", "content": text}], settings, 7, 4) for text in prompts]
            found = await asyncio.gather(*asked)
        return [[sample.text for sample in samples] for samples in found]

    alone = [texts([(text, 7, 4)], model=tiny_model, max_tokens=6)[0] for text in ("21", "2 2 1", "1 2 1 2 1")]
    monkeypatch.setattr(transformers_backend._Batch, "_forward", watched)
    with closing(Engines()) as engines:
        assert asyncio.run(in_rounds(engines.open(settings, "", ReplyMonitor()))) == alone
    assert sorted(read) == [3, 6, 10]
