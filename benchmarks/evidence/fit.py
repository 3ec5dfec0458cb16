"""Fits the classifier of the `keywords` policy on the `train` split, and writes its weights.

    python benchmarks/evidence/fit.py
    python benchmarks/evidence/fit.py --data-dir D --repos A,B --seeds 60 --strength 0.03

An example is one line of an artefact as the prompt shows it. It is positive if a note that named
it would fix a fault. It needs scikit-learn.

The weights for repositories are from the 14 starter packages that docs/results.md does not measure
on. Their penalty is strong, as a closer fit is confidently wrong on other packages.
"""

import argparse
import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.policies.keywords import line_features, weights_file
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.summary import sections_of

HARMLESS = (Fault.SMELL, Fault.WEAK_TESTS)
RAREST = 3

Example = tuple[frozenset[str], bool]


async def examples(runner: Runner, project: str, level: int, seed: int) -> AsyncIterator[Example]:
    """The lines of each first submission in one of the oracle's episodes."""
    episode = await registry.start(runner, view="evidence", project=project, level=level, seed=seed)
    seen = set()
    while not episode.done:
        shown = shown_file(episode.state)
        if shown and shown.path not in seen and shown.path != "docs/specification.md":
            seen.add(shown.path)
            faulty = {n for mark in shown.marks if mark.fault not in HARMLESS for n in mark.lines}
            sections = sections_of(episode.view.prompt)
            lines = line_features(sections["Delivered"], sections.get("Requirements", ""))
            for number, features in lines:
                yield frozenset(features), number in faulty
        episode = await episode.step(await episode.best_reply(runner), runner)


async def collect(projects: list[str], seeds: int) -> Counter[Example]:
    counts = Counter[Example]()
    async with Runner() as runner:
        for project in projects:
            for seed in range(seeds):
                counts.update(
                    [each async for each in examples(runner, project, 2 + seed % 4, seed)]
                )
    return counts


def fit(counts: Counter[Example], strength: float) -> dict[str, float]:
    uses = Counter[str]()
    for (features, _), count in counts.items():
        uses.update(dict.fromkeys(features, count))
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform({f: 1 for f in row if uses[f] >= RAREST} for row, _ in counts)
    rows.indices, rows.indptr = rows.indices.astype("int32"), rows.indptr.astype("int32")
    model = LogisticRegression(
        l1_ratio=1, C=strength, solver="liblinear", fit_intercept=False, tol=1e-3, random_state=0
    )
    model.fit(rows, [label for _, label in counts], sample_weight=list(counts.values()))
    weights = zip(vectorizer.feature_names_, model.coef_[0], strict=True)
    return {name: round(float(weight), 2) for name, weight in weights if abs(weight) >= 0.02}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=240, help="for each project")
    parser.add_argument("--data-dir")
    parser.add_argument("--repos", default="", help="fit on these, and not on generated projects")
    parser.add_argument("--strength", type=float, default=1.0, help="C of the L1 penalty")
    options = parser.parse_args()
    Sources(data_dir=options.data_dir).load()
    projects = [f"repo/{name}" for name in options.repos.split(",") if name] or ["generated"]
    counts = asyncio.run(collect(projects, options.seeds))
    weights, path = fit(counts, options.strength), weights_file(projects[0].partition("/")[0])
    path.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")
    faulty = sum(count for (_, label), count in counts.items() if label)
    print(f"{counts.total():,} lines, {faulty:,} faulty; {len(weights):,} weights in {path.name}")


if __name__ == "__main__":
    main()
