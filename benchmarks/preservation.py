"""What `hardset audit` keeps without a model, of sound rewrites and of broken ones, beside comparing sets of numbers.

    python benchmarks/preservation.py DATA

DATA holds rewrites/gsm8k_rephrased.jsonl and math/math_train.verl.parquet. Each way of breaking is applied once to
every rewrite that it fits, at a seeded random place.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

WITH_COMMAS = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?"  # 12,000.50
WITHOUT_COMMAS = r"\d+(?:\.\d+)?"  # 3.5
NUMBER = re.compile(f"{WITH_COMMAS}|{WITHOUT_COMMAS}")
NOT_AFTER_A_TITLE = r"(?<!\bMr\.)(?<!\bM[rs]s\.)(?<!\bMs\.)"  # not the space in "Mrs. Lee"
BETWEEN_SENTENCES = re.compile(rf"(?<=[.?!]){NOT_AFTER_A_TITLE}\s+")  # the space in "He ran. How far?"
WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
UNITS = {"hours": "minutes", "minutes": "hours", "days": "weeks", "weeks": "days", "feet": "inches", "inches": "feet"}


def at_random(pattern, change):
    """Return a way of breaking a text, which changes one match of the pattern. It gives None if there is none."""

    def broken(text, rng):
        if not (found := list(re.finditer(pattern, text))):
            return None
        one = rng.choice(found)
        return text[: one.start()] + change(one[0], rng) + text[one.end() :]

    return broken


def arithmetic(operation):
    return lambda digits, rng: f"{operation(float(digits.replace(',', '')), rng):.10g}"


def without_a_sentence(text, rng):
    """Remove one sentence that gives a number and does not ask. Return None if there is none."""
    sentences = BETWEEN_SENTENCES.split(text)
    facts = [each for each in sentences[:-1] if NUMBER.search(each) and "?" not in each]
    if not facts:
        return None
    sentences.remove(rng.choice(facts))
    return " ".join(sentences)


def in_a_formula(pattern, change):
    """Return a way of breaking a text, which changes one match of the pattern between dollar signs."""

    def broken(text, rng):
        fitting = rf"\$[^$]*?(?:{pattern})[^$]*?\$"
        spans = [found for found in re.finditer(r"\$[^$]+\$", text) if re.fullmatch(fitting, found[0])]
        if not spans:
            return None
        one = rng.choice(spans)
        return text[: one.start()] + at_random(pattern, change)(one[0], rng) + text[one.end() :]

    return broken


OF_PROSE = {
    "a number changed": at_random(NUMBER, arithmetic(lambda n, rng: n + rng.randint(1, 9))),
    "a number scaled": at_random(NUMBER, arithmetic(lambda n, rng: (n or 1) * rng.choice((2, 10, 100, 0.1)))),
    "a number word changed": at_random(
        rf"\b(?:{'|'.join(WORDS)})\b", lambda word, rng: rng.choice([each for each in WORDS if each != word])
    ),
    "a unit changed": at_random(rf"(?<=\d )(?:{'|'.join(UNITS)})\b", lambda unit, rng: UNITS[unit]),
    "a number made vague": at_random(r"(?<= )\$?\d+(?:[.,]\d+)*%?(?=[ .,])", lambda digits, rng: "some"),
    "a sentence with a number removed": without_a_sentence,
}
OF_FORMULAS = {
    "a number changed": in_a_formula(r"\d+", lambda digits, rng: str(int(digits) + rng.randint(1, 9))),
    "a sign flipped": in_a_formula(r"(?<=[\w)} ])[-+]", lambda sign, rng: "+" if sign == "-" else "-"),
    "an inequality reversed": in_a_formula("[<>]", lambda sign, rng: "<" if sign == ">" else ">"),
}


def audited(pairs):
    """Audit the pairs, and return how many were refuted for each reason."""
    from hardset.pipeline import audit

    with TemporaryDirectory() as folder:
        path = Path(folder, "pairs.jsonl")
        path.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
        audit(path, Path(folder, "out"))
        return Counter(pq.read_table(Path(folder, "out", "rejected"))["reason"].to_pylist())


def numbers_in(text):
    return {float(digits.replace(",", "")) for digits in NUMBER.findall(text)}


def differs_in_numbers(pair):
    """Say whether the rewrite lacks a number that the original has."""
    return bool(numbers_in(pair["original"]) - numbers_in(pair["rewrite"]))


def derived(pairs, way):
    """Return the pairs that this way of breaking fits, each with its rewrite broken."""
    rng = random.Random(0)
    return [pair | {"rewrite": text} for pair in pairs if (text := way(pair["rewrite"], rng))]


def report(name, pairs):
    reasons, bare = audited(pairs), sum(map(differs_in_numbers, pairs))
    refuted = reasons.total()
    print(
        f"{name}: {refuted} of {len(pairs)} refuted ({refuted / len(pairs):.1%}); by sets of numbers "
        f"{bare / len(pairs):.1%}"
    )
    return reasons


def main(data):
    pairs = [json.loads(line) for line in (data / "rewrites/gsm8k_rephrased.jsonl").read_text().splitlines()]
    print(dict(report("GSM8K paraphrases", pairs)))
    for name, way in OF_PROSE.items():
        report(f"  {name}", derived(pairs, way))
    report("  all of those", [pair for way in OF_PROSE.values() for pair in derived(pairs, way)])

    from hardset.curate.settings import Reading
    from hardset.curate.source import Source

    story = "For the 12 days of a survey at sea, a navigator sets the crew a problem each night. "
    problems = list(Source(str(data / "math/math_train.verl.parquet"), Reading()).problems())[::5]
    pairs = [{"original": each.question, "rewrite": story + each.question, "answer": "unknown"} for each in problems]
    print(dict(report("MATH, with a sentence put before it", pairs)))
    for name, way in OF_FORMULAS.items():
        report(f"  {name}", derived(pairs, way))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
