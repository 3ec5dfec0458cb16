"""`forgerl eval`."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from forgerl_cli import eval_tables, llm_flags, options, terminal
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.llm.settings import LlmSettings
from forgerl_training.policies import PolicySettings, load_policy

if TYPE_CHECKING:
    from forgerl import EnvInfo, Rollout

Several = list[str] | None
_NOT_HELD_OUT = (
    "the figure for {} is not held out from training on the same repository: that is split by "
    "function, and each task shows the code of the others."
)


@llm_flags.added(without=("concurrency",))
def command(
    llm: LlmSettings,
    env: Annotated[
        Several, typer.Option(help="One or several. Default: forge, or each --dataset.")
    ] = None,
    level: Annotated[
        Several,
        typer.Option(
            "--level",
            "--tier",
            help="Such as 2, 1,3 or 1-5. Default: 1, or all of a data set or repository.",
        ),
    ] = None,
    policy: Annotated[
        Several,
        typer.Option(
            help="One or several: random (the default), oracle, an environment's own, "
            "hf:MODEL_OR_RUN or openai:MODEL."
        ),
    ] = None,
    episodes: Annotated[
        str | None,
        typer.Option(
            metavar="N|all",
            help="Seeds for each case. `all` plays each row or task once. Default: 100, or all "
            "of --problems.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    split: Annotated[
        str | None, typer.Option(help="train, validation or test. Default: test.")
    ] = None,
    set_: options.Set = None,
    url: options.Url = None,
    token: options.Token = None,
    plugin: options.Plugins = None,
    records: Annotated[Path | None, typer.Option(help="Add each record to this file.")] = None,
    as_json: terminal.Json = False,
    temperature: Annotated[float, typer.Option(min=0, help="Of a model policy.")] = 0.0,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="In a model's reply. Default: by the environment.")
    ] = None,
    samples: Annotated[int, typer.Option(min=1, help="Plays of each seed, for pass@k.")] = 1,
    concurrency: Annotated[
        int, typer.Option(min=1, help="Requests to a model at once.")
    ] = LlmSettings.concurrency,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    history: Annotated[
        Literal["none", "conversation"] | None,
        typer.Option(
            help="Show a model each prompt alone, or the conversation so far. Default: a "
            "conversation where there are tools."
        ),
    ] = None,
    system_prompt: Annotated[str | None, typer.Option(help="For a model policy.")] = None,
    chat_template_kwargs: Annotated[
        str | None, typer.Option(metavar="JSON", help='Such as {"enable_thinking": false}.')
    ] = None,
    tool_calls: Annotated[
        Literal["native", "text"],
        typer.Option(help="Send an endpoint the environment's tools, or read calls from text."),
    ] = "native",
    problems: options.Problems = None,
) -> None:
    """Measure policies on environments and levels, with 95% intervals."""
    from forgerl_envs.catalog.sources import REPOSITORIES, Sources
    from forgerl_envs.records.files import open_to_add
    from forgerl_training.evaluation import Scores
    from forgerl_training.evaluation.fault_rates import fault_rates
    from forgerl_training.evaluation.replies import ReplyCounts
    from forgerl_training.evaluation.summary import evaluate_resets
    from forgerl_training.local_server import connect

    wanted = _episode_count(str(episodes)) if episodes is not None else None if problems else 100
    given = ({"split": split} if split else {}) | options.reset_params(set_)
    if "seed" in given:
        raise typer.BadParameter("give the first seed with --seed.", param_hint="--set")
    names = options.names(env)
    listed = problems and _listed(problems, given, names, options.levels(level), wanted)
    given = {"split": "test"} | given
    if not (names or given.keys() & {"env", "mix"}):
        names = [f"data/{each.partition('=')[0].strip()}" for each in dataset or ()]
    envs = [{"env": name} for name in names] or [{}]
    levels = [{"level": number} for number in options.levels(level)] or [{}]
    cases: list[dict[str, Any]] = [given | name | number for name, number in product(envs, levels)]
    policies = options.names(policy) or ["random"]
    llm = replace(llm, concurrency=concurrency)
    settings = PolicySettings(
        temperature,
        max_tokens,
        llm,
        seed,
        history,
        system_prompt,
        _json_object(chat_template_kwargs),
        tool_calls,
    )
    agents = given.get("agents") == "live"
    if (llm.model or llm.roles) and (url or not agents) and "forge" in map(_env_of, cases):
        because = (
            "that server's own flags choose" if url else "without --set agents=live, there are no"
        )
        print(
            f"Note: --llm-model and --llm-role do nothing: {because} live agents.", file=sys.stderr
        )
    variables = llm.to_variables() if agents or dataset else {}
    args = [f"--llm-role={role}={model}" for role, model in llm.roles.items() if agents]
    args += [f"--dataset={each}" for each in dataset or ()]
    if (data_dir / REPOSITORIES).is_dir():  # Otherwise an evaluation leaves no folder behind.
        args.append(f"--data-dir={data_dir}")
    Sources(plugin or (), dataset or (), data_dir).load()

    rows: list[dict[str, Any]] = []
    differences: list[dict[str, Any]] = []
    live: list[Rollout] = []
    scores: dict[str, Scores] = {}
    with ExitStack() as stack:
        log = records and stack.enter_context(open_to_add(records))
        players = {n: stack.enter_context(closing(load_policy(n, settings))) for n in policies}
        server = connect(url, token, plugins=plugin or (), args=args, env=variables)
        client = stack.enter_context(server)
        cases = [resets[0] for resets in listed] if listed else cases
        listing = any(_has_rows(p) or p.keys() & {"project", "mix"} for p in cases)
        served = client.envs() if listing else []
        terminal.print_previews(info for info in served if _plays(cases, info.name))
        batches = listed or [
            # A data set's seeds play each row once only from a multiple of its size.
            [params | {"seed": (seed if wanted else seed * count) + n} for n in range(count)]
            for params, count in _sized(cases, wanted, served)
        ]
        bar = stack.enter_context(terminal.progress())
        task = bar.add_task("episodes", total=sum(map(len, batches)) * len(policies) * samples)

        def on_played(played: "Rollout") -> None:
            bar.advance(task)
            scores[name].add(played)
            replies.add_all(played)
            if agents:
                live.append(played)
            if log:
                labels = {"policy": name, "system_prompt": player.system_prompt}
                record = played.labelled_record((), player.history, **labels)
                print(record.to_line(), file=log, flush=True)

        # Level by level, so that the server's cache serves each policy after the first.
        for resets in batches:
            labels, first = _labels(resets[0], served), resets[0]["seed"]
            for name, player in players.items():
                scores[name], replies = Scores(samples), ReplyCounts()
                summary = evaluate_resets(client, player, resets, samples, on_played)
                rows.append({**labels, "policy": name, "seed": first, **summary.to_json()})
                rows[-1] |= fault_rates(live, samples)
                live.clear()
                if player.is_model:
                    rows[-1]["replies"] = asdict(replies)
            for baseline, other in combinations(policies, 2):
                difference = scores[other].minus(scores[baseline]).to_json()
                differences.append({**labels, "policy": other, "baseline": baseline, **difference})
    if as_json:
        result = rows[0] if len(rows) == 1 else {"rows": rows, "differences": differences}
        terminal.print_json(result)
    else:
        eval_tables.print_results(rows, differences)
    for name in dict.fromkeys(row["env"] for row in rows if row.get("held_out") is False):
        print(f"Note: {_NOT_HELD_OUT.format(name)}", file=sys.stderr)
    for note in eval_tables.reply_notes(rows):
        print(f"Note: {note}", file=sys.stderr)


def _episode_count(given: str) -> int | None:
    """None stands for `all`."""
    if given.strip().lower() == "all":
        return None
    with suppress(ValueError):
        if (count := int(given)) > 0:
            return count
    message = f"{quoted(given)} is neither a number from 1 up nor `all`."
    raise typer.BadParameter(message, param_hint="--episodes")


def _json_object(given: str | None) -> dict[str, Any] | None:
    if given is None:
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(given), dict):
            return value
    message = 'give a JSON object, such as {"enable_thinking": false}.'
    raise typer.BadParameter(message, param_hint="--chat-template-kwargs")


def _listed(
    path: Path, given: dict[str, Any], envs: list[str], levels: list[int], most: int | None
) -> list[list[dict[str, Any]]]:
    """The resets of a list of problems, for each environment, level and split. Flags narrow it."""
    from forgerl_envs.records.problem_lists import describe, narrowed, read_problems, with_settings

    flags: dict[str, list[Any]] = {"env": envs, "level": levels}
    wanted = {name: [value] for name, value in given.items()}
    wanted |= {name: values for name, values in flags.items() if values}
    problems = read_problems(path)
    batches: dict[str, list[dict[str, Any]]] = {}
    for problem in narrowed(problems, wanted):
        batches.setdefault(describe([problem]), []).append(with_settings(problem, given))
    if not batches:
        message = f"No problem of {path} fits these flags. It has {describe(problems)}."
        raise RequestError("no_problems", message)
    return [batches[kind][:most] for kind in sorted(batches)]


def _sized(
    cases: list[dict[str, Any]], wanted: int | None, served: Sequence["EnvInfo"]
) -> list[tuple[dict[str, Any], int]]:
    """Each case with its number of seeds. A repeated row would make the intervals too narrow."""
    sized = []
    for params in cases:
        name = _env_of(params)
        size = _row_count(params, served)
        if size is None and wanted is None and not _has_rows(params):
            message = f"`all` is for data sets and repositories, not {name}. Give a number."
            raise typer.BadParameter(message, param_hint="--episodes")
        if size is not None and size < (wanted or 1):
            what = "tasks" if name.startswith("repo/") else "rows"
            where = f"{name} has {size} {params['split']} {what}"
            where += f" at level {params['level']}" if "level" in params else ""
            print(f"Note: {where}{', and each is played once' * bool(size)}.", file=sys.stderr)
        if count := (wanted or 1) if size is None else min(size, wanted or size):
            sized.append((params, count))
    if not sized:
        raise RequestError("no_rows", "There is no row to play. Choose another --split or --level.")
    return sized


def _row_count(params: dict[str, Any], served: Sequence["EnvInfo"]) -> int | None:
    """None where the server has to explain: for a split or a level that it lacks, or no task."""
    from forgerl_training.config_file.mix_members import rows_for

    with suppress(LookupError, TypeError):
        by_level = rows_for(params, served)[params["split"]]
        if params.keys() & {"row", "task"}:
            return 1
        if any(by_level) or params["env"].startswith("data/"):
            return by_level[params["level"] - 1] if "level" in params else sum(by_level)
    return None


def _plays(cases: list[dict[str, Any]], name: str) -> bool:
    mixes = (params["mix"] for params in cases if isinstance(params.get("mix"), dict))
    return name in map(_env_of, cases) or any(name in mix for mix in mixes)


def _has_rows(params: dict[str, Any]) -> bool:
    return str(_env_of(params)).startswith(("data/", "repo/"))


def _env_of(params: dict[str, Any]) -> Any:
    return params.get("env", "mix" if "mix" in params else "forge")


def _labels(params: dict[str, Any], served: Sequence["EnvInfo"]) -> dict[str, Any]:
    from forgerl_training.config_file.mix_members import is_held_out

    seen = params["split"] != "train" and not is_held_out(params, served)
    return {
        "env": _env_of(params),
        "level": params.get("level", params.get("tier", "all" if _has_rows(params) else 1)),
        "split": params["split"],
    } | ({"held_out": False} if seen else {})
