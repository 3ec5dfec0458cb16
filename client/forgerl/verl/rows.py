"""Problems as a Parquet file, and a reward function for environments of one reply."""

from functools import cache
from pathlib import Path
from typing import Any

from forgerl import problems
from forgerl.calls import server_of
from forgerl.client import Client


def export_parquet(
    client: Client, env: str | None, size: int, path: Path | str, seed: int = 0, **params: Any
) -> None:
    """Write the problems of the seeds from `seed` on, in verl's layout. It needs pyarrow.

    A row's `ground_truth` holds its reset parameters. The answer stays on the server.
    """
    import pyarrow
    from pyarrow import parquet

    rows = [
        {
            "data_source": f"forgerl/{episode.observation.env}",
            "prompt": [{"role": "user", "content": episode.observation.prompt}],
            "ability": episode.observation.env,
            "reward_model": {"style": "rule", "ground_truth": problems.params_to_store(episode)},
            "extra_info": {"index": index, "split": episode.record().params["split"]},
        }
        for index, episode in enumerate(problems.openings(client, env, size, seed, params))
    ]
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: Any = None, **options: Any
) -> dict[str, float]:
    """verl's custom reward function. A failure of the server raises, and is never a score.

    The server is `url` and `token` among the `reward_kwargs`, or FORGERL_URL and FORGERL_TOKEN.
    """
    client = _client(*server_of(options.get("url"), options.get("token")))
    advice = "Use forgerl.verl.ForgeRLAgentLoop."
    (result,) = problems.score(
        client, [problems.stored_params(ground_truth)], [solution_str], advice
    )
    return {"score": result.reward, "acc": float(bool(result.observation.success))}


_client = cache(Client)
