"""A task of chained look-ups, and a tiny model that has half learnt it.

A problem is a starting place and a few moves, and its answer is the place where they end. Each move has a fixed table
that says where it leads from each place. The model is pre-trained on worked examples that get the common moves right,
and that often make the same slip in a rare one. So it always solves a problem with no rare move, sometimes one with a
few, and hardly ever one with many. What it learns about a move carries over to every problem that has that move.
"""

import random
from typing import NamedTuple

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

PLACES = 40
COMMON, RARE = "abcd", "xyz"
MOST_MOVES = 6
RARE_MOVES = {0: 45, 1: 10, 2: 10, 3: 10, 4: 10, 5: 10, 6: 5}
"""The percentage of the problems with each number of rare moves."""
STEPS, BATCH = 900, 128

# The moves are padded to one length, so the move for each step is always as far behind it. That is what lets a model
# this small learn in a minute. A prefix, after "|", stands where the model's own first steps would.
_TEMPLATE = (
    "{% set parts = messages[0].content.split('|') %}{% set words = parts[0].replace('.', '').split() %}"
    "{{ words[5:] | join }}{{ '_' * (12 - words | length) }}{{ '\n' + words[2:3] | join }}"
    "{{ '\n' + parts[1] if parts[1:] else '' }}"
)
_PROMPT_TOKENS = MOST_MOVES + 2


class Entry(NamedTuple):
    """An entry says where one move leads from one place."""

    right: int
    slip: int
    chance_of_slip: float


def _tables():
    rng, tables = random.Random("tables"), {}
    for move in COMMON + RARE:
        for place, right in enumerate(rng.sample(range(PLACES), PLACES)):
            slip = rng.choice([other for other in range(PLACES) if other != right])
            tables[move, place] = Entry(right, slip, rng.uniform(0.5, 0.9) if move in RARE else 0)
    return tables


TABLES = _tables()


def problem(rng, makes_slips=False):
    """Return a row whose solution has each place on the way, one to a line."""
    (rare,) = rng.choices(list(RARE_MOVES), list(RARE_MOVES.values()))
    common = rng.randint(max(rare, 3), MOST_MOVES) - rare
    moves = rng.sample(rng.choices(RARE, k=rare) + rng.choices(COMMON, k=common), rare + common)
    start = place = rng.randrange(PLACES)
    solution = ""
    for move in moves:
        entry = TABLES[move, place]
        place = entry.slip if makes_slips and rng.random() < entry.chance_of_slip else entry.right
        solution += f"{place}\n"
    question = f"Start at {start} and follow {' '.join(moves)}."
    return {"question": question, "answer": str(place), "solution": solution + f"\\boxed{{{place}}}"}


def chance_of_no_slip(question):
    """Return how often the worked examples would get every move of this problem right."""
    words = question.rstrip(".").split()
    place, chance = int(words[2]), 1.0
    for move in words[5:]:
        chance *= 1 - TABLES[move, place].chance_of_slip
        place = TABLES[move, place].right
    return chance


def problems(count, seed, taken):
    """Return rows whose questions are not in `taken`, and add them to it."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        row = problem(rng)
        if row["question"] not in taken:
            taken.add(row["question"])
            found.append(row)
    return found


def tokenizer_of(template, more_tokens=()):
    places = [form for place in range(PLACES) for form in (f"\n{place}", f"\n\\boxed{{{place}}}")]
    every_token = ["<pad>", "<end>", "?", "_", *COMMON, *RARE, *places, *more_tokens]
    vocabulary = {token: number for number, token in enumerate(every_token)}
    tokens = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokens.pre_tokenizer = pre_tokenizers.Split(Regex(r"\n\\boxed\{\d+\}|\n\d+|[\s\S]"), "isolated")
    tokens.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokens, pad_token="<pad>", eos_token="<end>")
    tokenizer.chat_template = template
    return tokenizer


def worked_example(rng):
    return problem(rng, makes_slips=True)


def pretrain(folder, left_out, tokenizer=None, example=worked_example, prompt_tokens=_PROMPT_TOKENS):
    """Train the model and save it. It sees no question that is in `left_out`."""
    tokenizer, rng = tokenizer or tokenizer_of(_TEMPLATE), random.Random("pretraining")
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "intermediate_size": 384, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"bos_token_id": None, "pad_token_id": 0, "eos_token_id": 1}
    # With biases and fast rotations, a head soon learns to look a fixed distance back.
    attention = {"attention_bias": True, "rope_parameters": {"rope_type": "default", "rope_theta": 100.0}}
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=32, **shape, **ids, **attention)
    )
    biases = [weight for name, weight in model.named_parameters() if name.endswith(("q_proj.bias", "k_proj.bias"))]
    others = [weight for weight in model.parameters() if all(weight is not bias for bias in biases)]
    optimizer = torch.optim.Adam([{"params": biases, "lr": 0.05}, {"params": others}], lr=0.004, betas=(0.9, 0.95))
    ramp = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1, 2 * (1 - step / STEPS)))
    for step in range(STEPS):
        drawn = [example(rng) for _ in range(BATCH)]
        rows = [row for row in drawn if row["question"] not in left_out]
        chats = [[{"role": "user", "content": f"{row['question']}|{row['solution']}<end>"}] for row in rows]
        inputs = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt")["input_ids"]
        labels = inputs.masked_fill((inputs == 0) | (torch.arange(inputs.shape[1]) < prompt_tokens), -100)
        loss = model(input_ids=inputs, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        ramp.step()
        model.zero_grad()
        if step % 100 == 0:
            print(f"pre-training {model.num_parameters():,} parameters, step {step}: loss {loss:.3f}", flush=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
