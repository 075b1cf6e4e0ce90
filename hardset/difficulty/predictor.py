"""DRIVE's small classifier: a problem's difficulty from its text, learnt from a measured sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from hardset.data.problem import Problem

FOLDS = 5
MOST_ROWS = 5000
"""Choosing the ridge penalty takes memory by the square of the rows."""


class _Guess(NamedTuple):
    rate: float
    band: str


class Predictor:
    """Predicts a problem's pass rate and band from its words and the sizes of its parts."""

    def __init__(self, measured: Sequence[Problem]) -> None:
        self._words = TfidfVectorizer(token_pattern=r"\\?[a-zA-Z]+|\S", ngram_range=(1, 2), sublinear_tf=True)
        self._words.fit([problem.question for problem in measured])
        self._scale = StandardScaler().fit(_sizes(measured))
        features, bands = self._features(measured), [_label(problem) for problem in measured]
        self._rate = RidgeCV(alphas=np.logspace(-0.5, 2.5, 7)).fit(features, [each.pass_rate for each in measured])
        self._only_band = bands[0]
        self._band = LogisticRegression(C=2, max_iter=300).fit(features, bands) if len(set(bands)) > 1 else None

    def label(self, problems: Sequence[Problem]) -> list[Problem]:
        features = self._features(problems)
        rates = np.clip(self._rate.predict(features), 0, 1).round(4).tolist()
        bands: Any = self._band.predict(features).tolist() if self._band else [self._only_band] * len(problems)
        return [
            replace(problem, predicted_pass_rate=rate, predicted_band=band)
            for problem, rate, band in zip(problems, rates, bands, strict=True)
        ]

    def _features(self, problems: Sequence[Problem]) -> Any:
        words = self._words.transform([problem.question for problem in problems])
        return hstack([words, csr_array(0.2 * self._scale.transform(_sizes(problems)))], format="csr")


def cross_validate(measured: Sequence[Problem]) -> tuple[list[Problem], dict[str, float]]:
    """Return each row as labelled by a predictor that never saw its family, and scores beside a constant's."""
    labelled, constants = list(measured), [_Guess(0.0, "")] * len(measured)
    for train, test in GroupKFold(FOLDS).split(measured, groups=[problem.family_id for problem in measured]):
        seen = [measured[place] for place in train]
        [(commonest_band, _)] = Counter(map(_label, seen)).most_common(1)
        constant = _Guess(float(np.mean([each.pass_rate or 0 for each in seen])), commonest_band)
        for place, problem in zip(test, Predictor(seen).label([measured[place] for place in test]), strict=True):
            labelled[place], constants[place] = problem, constant
    guesses = {
        "": [_Guess(each.predicted_pass_rate or 0, each.predicted_band or "") for each in labelled],
        "constant_": constants,
    }
    scores = {}
    for name, guessed in guesses.items():
        pairs = list(zip(measured, guessed, strict=True))
        squared_errors = [(guess.rate - (each.pass_rate or 0)) ** 2 for each, guess in pairs]
        scores[f"{name}error"] = np.sqrt(np.mean(squared_errors))
        scores[f"{name}accuracy"] = np.mean([guess.band == _label(each) for each, guess in pairs])
    return labelled, {name: round(float(score), 4) for name, score in scores.items()}


def _label(problem: Problem) -> str:
    """Return the problem's class, of DRIVE's three. Unsolved counts as hard, as text cannot tell never from seldom."""
    if problem.band is None or problem.band == "unsolved":
        return "hard"
    return problem.band


def _sizes(problems: Sequence[Problem]) -> Any:
    counts = [
        (
            len(each.question),
            sum(map(str.isdigit, each.question)),
            each.question.count("\\"),
            len(each.answer),
            len(each.solution or ""),
        )
        for each in problems
    ]
    return np.log1p(counts)
