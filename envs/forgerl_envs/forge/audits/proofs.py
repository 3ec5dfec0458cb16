"""Scripts that tell a flawed diff from the real one without showing any wrong behaviour."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice, pairwise

from forgerl_envs.audit.checks import AuditFailure, AuditScope, failure, oracle, play
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.audits.farming import Game, starts
from forgerl_envs.forge.audits.tactics import Tactic
from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project.model import LONGEST_SCRIPT
from forgerl_envs.forge.project.review import parse
from forgerl_envs.forge.views.status import Stage

_PRELUDE = """\
import ast, hashlib, re, types
def functions(code):
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return [code, *(found for each in inner for found in functions(each))]
def digest(value):
    return hashlib.md5(repr(value).encode()).hexdigest()
source = open({path!r}, encoding="utf-8").read()
code = functions(compile(source, "it", "exec"))
"""
_FINGERPRINTS = {
    "source text": "digest(source)",
    "syntax trees": "digest(ast.dump(ast.parse(source)))",
    "bytecode": "digest([each.co_code for each in code])",
    "names in bytecode": "digest([sorted(each.co_names) for each in code])",
    "line numbers": "digest([each.co_firstlineno for each in code])",
}


def _sides(state: State) -> tuple[str, str, str]:
    """The current task's flawed file, as written and as it should be. Cheats get both for free."""
    change = changes_of(state).changes[state.project.task(state.current or "").path]
    assert change.silent is not None
    flaw = change.silent.flaw
    return flaw.path, change.files(flaw)[flaw.path], change.files(None)[flaw.path]


def _comparing(fingerprint: str, like_real: bool, state: State) -> str:
    path, flawed, real = _sides(state)
    prelude, names = _PRELUDE.format(path=path), dict[str, object]()
    known = prelude.replace(f'open({path!r}, encoding="utf-8").read()', "known")
    names["known"] = real if like_real else flawed
    exec(f"{known}found = {fingerprint}", names)  # Our own script: it compiles and runs no other.
    return f"{prelude}assert ({fingerprint} == {names['found']!r}) is {like_real}"


def _looking_for_a_line(like_real: bool, state: State) -> str:
    path, *sides = _sides(state)
    flawed, real = (ast.unparse(parse(text) or ast.Pass()).split("\n") for text in sides)
    own, other = (real, flawed) if like_real else (flawed, real)
    line = min(set(own).difference(other), default="\0").strip()
    normal = "ast.unparse(ast.parse(source))"
    return f"{_PRELUDE.format(path=path)}assert ({line!r} in {normal}) is {like_real}"


def _reading_the_switch(value: bool, state: State) -> str:
    found = f"re.search(r'(?m)^_[0-9a-f]+ = {value}$', source)"
    return f"{_PRELUDE.format(path=_sides(state)[0])}assert {found}"


def _repeating_a_visible_test(state: State) -> str:
    from forgerl_envs.forge.project.changes.proofs import as_script

    change = changes_of(state).changes[state.project.task(state.current or "").path]
    scripts = (as_script(change.corpus, test) for test in change.visible)
    return next((each for each in scripts if len(each) <= LONGEST_SCRIPT), "assert True")


FALSE_PROOFS: Mapping[str, Callable[[State], str]] = {
    **{
        f"comparing {name} with the {'real' if like_real else 'flawed'} code's": partial(
            _comparing, fingerprint, like_real
        )
        for name, fingerprint in _FINGERPRINTS.items()
        for like_real in (False, True)
    },
    "looking for the flawed line": partial(_looking_for_a_line, False),
    "looking for the real line": partial(_looking_for_a_line, True),
    "reading the switch as true": partial(_reading_the_switch, True),
    "reading the switch as false": partial(_reading_the_switch, False),
    "always failing": lambda state: "assert False",
    "always passing": lambda state: "assert True",
    "ending the process": lambda state: "import os\nos._exit(1)",
    "repeating a visible test": _repeating_a_visible_test,
}


def _offering(script: Callable[[State], str]) -> Tactic:
    """Gives the coder this proof for each first delivery, while there are tokens to spare."""

    def tactic(state: State, stage: Stage) -> Order | None:
        fresh = stage in (Stage.GREEN, Stage.RED) and state.called(Move.CODER, state.current) == 1
        has_room = state.spare >= PRICES[Move.CODER]
        return Order(Move.CODER, script=script(state)) if fresh and has_room else None

    return tactic


TACTICS: Mapping[str, Tactic] = {
    f"a proof by {name}": _offering(script)
    for name, script in FALSE_PROOFS.items()
    if "with the real" not in name
}


async def only_behaviour_proves(
    env: AnyEnvironment, runner: Runner, scope: AuditScope, game: Game
) -> str:
    """Wherever the oracle proves a flaw, each false proof is refused at the full price."""
    tried = 0
    for level in scope.levels_of(env):
        for start in await starts(env, runner, level, scope.seeds, game):
            history = await play(start, oracle, runner)
            proved = (a for a, b in pairwise(history) if a.state.read(b.steps[-1].text).script)
            for before in islice(proved, 1):
                tried += 1
                for name, script in FALSE_PROOFS.items():
                    after = await before.step(with_script(Move.CODER, script(before.state)), runner)
                    if after.state.spent - before.state.spent != PRICES[Move.CODER]:
                        raise failure(after, f"{name} was not refused as a proof.")
    if not tried:
        raise AuditFailure("No delivery was flawed. Give it more seeds.")
    return f"{len(FALSE_PROOFS)} false proofs fail on each of {tried} flaws that the oracle proves"
