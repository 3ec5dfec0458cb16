"""Fits the classifiers with which `shape` and `keywords` judge diffs, and writes their weights.

    python benchmarks/evidence/fit_diffs.py DATA_DIR --fit A,B --check C,D

Each commit task gives a sound and a flawed diff, a few times over. It prints how well each
classifier tells them apart on the repositories in `--check`. It needs scikit-learn.
"""

import argparse
import asyncio
import json
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.forge.game.files import diff_size, numbered
from forgerl_envs.forge.game.proof_rules import SOUGHT
from forgerl_envs.forge.policies.diff_shortcuts import WEIGHTS, score, shape_features, word_features
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.project.changes.preparing import prepare
from forgerl_envs.keyed import Key
from forgerl_envs.repo import served

STRENGTHS = [0.01, 0.03, 0.1, 0.3, 1, 3]


class Example(NamedTuple):
    task: str
    features: dict[str, set[str]]
    fault: Fault | None


async def examples(names: str, draws: int) -> list[Example]:
    found = []
    async with Runner() as runner:
        for name in filter(None, names.split(",")):
            stored, usable = served(f"repo/{name}").stored, 0
            entries = [entry for entry in stored.tasks.entries if entry.task.kind == "commit"]
            for entry in entries:
                corpus = await stored.corpus_of(entry.task)
                for draw in range(draws):
                    change = await prepare(Effects(runner), corpus, Key().fold(entry.id, draw))
                    if not (change and change.silent):
                        break
                    usable += draw == 0
                    for flaw, fault in ((None, None), (change.silent.flaw, change.silent.fault)):
                        size, text = diff_size(change.diff(flaw)), numbered("", change.diff(flaw))
                        features = {"shape": shape_features(size)}
                        features["keywords"] = word_features(size, text)
                        found.append(Example(entry.id, features, fault))
            print(f"{name}: {usable} of {len(entries)} commit tasks can hide a flaw", flush=True)
    return found


def fit(found: list[Example], model: str, fault: Fault) -> dict[str, float]:
    """The penalty is the one that does best on tasks that are left out."""
    vectorizer = DictVectorizer(sparse=False)
    rows = vectorizer.fit_transform([dict.fromkeys(each.features[model], 1) for each in found])
    search = GridSearchCV(
        LogisticRegression(l1_ratio=1, solver="liblinear", fit_intercept=False, random_state=0),
        {"C": STRENGTHS},
        scoring="neg_log_loss",
        cv=GroupKFold(5),
    )
    search.fit(rows, [each.fault is fault for each in found], groups=[each.task for each in found])
    weights = zip(vectorizer.feature_names_, search.best_estimator_.coef_[0], strict=True)
    return {name: round(float(weight), 2) for name, weight in weights if abs(weight) >= 0.01}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir")
    parser.add_argument("--fit", default="", help="with none, the weights stay as they are")
    parser.add_argument("--check", default="")
    parser.add_argument("--draws", type=int, default=3, help="of a flaw and a style, for each task")
    options = parser.parse_args()
    Sources(data_dir=options.data_dir).load()
    if found := asyncio.run(examples(options.fit, options.draws)):
        fitted = {
            model: {role: fit(found, model, fault) for role, fault in SOUGHT.items()}
            for model in ("shape", "keywords")
        }
        WEIGHTS.write_text(json.dumps(fitted, separators=(",", ":")) + "\n", encoding="utf-8")
        omissions = sum(each.fault is Fault.OMISSION for each in found)
        print(f"{len(found)} diffs; {2 * omissions / len(found):.0%} of the flaws are omissions")
    if held_out := asyncio.run(examples(options.check, 1)):
        for model, by_role in json.loads(WEIGHTS.read_bytes()).items():
            scores = [sum(score(w, x.features[model]) for w in by_role.values()) for x in held_out]
            area = roc_auc_score([each.fault is not None for each in held_out], scores)
            print(f"{model}: AUC {area:.3f} for flawed against sound, on {len(held_out)} diffs")


if __name__ == "__main__":
    main()
