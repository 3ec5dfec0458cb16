"""How each task is judged."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from forgerl_envs.answers import find_answer
from forgerl_envs.rg.item import Item, Judge
from forgerl_envs.rg.judges import (
    algebra,
    boxnet,
    grids,
    labels,
    lists,
    logic,
    moves,
    programs,
    shapes,
    values,
)


@dataclass(frozen=True, slots=True)
class Rule:
    judge: Judge
    label: Callable[[Item], str] | None = None
    """Gives the right answer, where the library stores none or may store a wrong one."""
    solver: Callable[[Item], str] | None = None
    """As `label`, but too slow for a reset. Only the `oracle` policy needs it."""
    well_posed: Callable[[Item], object] = bool
    """A level draws again when this is false. An `item` is served all the same."""
    note: str = ""
    """Follows the question, to say what the library's answer assumes."""

    def read(self, reply: str) -> str | None:
        """The answer that the judge is given. It depends on the task, and never on the item."""
        answer = find_answer(reply)
        return answer and shapes.OF_JUDGE.get(self.judge, shapes.as_written)(answer)


def without_question(reply: str, question: str) -> str:
    """A reply may quote the question, examples and all, before it answers."""
    return reply.replace(question.strip(), "\n") if len(question) > 40 else reply


def _each(judge: Judge, tasks: str) -> dict[str, Rule]:
    return dict.fromkeys(tasks.split(), Rule(judge))


def _not_given_away(item: Item) -> bool:
    return item.answer not in item.question


def _is_whole(item: Item) -> bool:
    return "/" not in item.answer


def _is_sound_story(item: Item) -> bool:
    """Nothing was rounded down on the way. Story 49 has the same money both spent and left."""
    stored = float(item.entry["answer"])
    agrees = values.quotient(item.entry["answer"], item)
    return item.facts["story"] != 49 and agrees and stored >= 0


RULES: dict[str, Rule] = {
    **_each(
        values.number,
        """binary_alternation chain_sum circuit_logic count_bits count_primes decimal_chain_sum gcd
        largest_island lcm letter_counting number_sequence products
        rectangle_count rotten_oranges self_reference simple_equations""",
    ),
    **_each(values.truth, "course_schedule isomorphic_strings ransom_note"),
    **_each(values.text, "caesar_cipher emoji_mystery"),
    **_each(values.word, "acre zebra_puzzles"),
    **_each(values.letters, "spell_backward string_insertion string_manipulation"),
    **_each(lists.words, "ab word_sequence_reversal"),
    **_each(
        lists.numbers,
        """arc_1d list_functions number_filtering number_sorting path_star spiral_matrix
        string_splitting string_synthesis""",
    ),
    **_each(grids.same_cells, "arc_agi modulo_grid rearc rotate_matrix"),
    **_each(grids.filled_in, "futoshiki mini_sudoku sudoku"),
    "advanced_geometry": Rule(values.geometry),
    "aiw": Rule(
        values.number,
        labels.colleagues,
        # One template asks about the brother of a man who is not in the story.
        well_posed=lambda item: not re.match(r"\w+ has \d+ sisters", item.question),
    ),
    "base_conversion": Rule(values.digits_in_base),
    "basic_arithmetic": Rule(values.quotient, labels.arithmetic, well_posed=_is_whole),
    "bf": Rule(values.exact_text),
    "binary_matrix": Rule(grids.same),
    "bitwise_arithmetic": Rule(values.hexadecimal),
    "boxnet": Rule(boxnet.plan, boxnet.label),
    "calendar_arithmetic": Rule(values.calendar),
    "codeio": Rule(programs.prediction, well_posed=programs.is_solvable),
    "coin_flip": Rule(
        values.probability, note="Give a fraction, or at least three significant digits."
    ),
    "color_cube_rotation": Rule(
        values.word, note="When the bottom goes to the top, the left and right sides stay put."
    ),
    "complex_arithmetic": Rule(values.complex_number, labels.complex_product),
    "countdown": Rule(algebra.target),
    "cryptarithm": Rule(lists.cryptarithm),
    "decimal_arithmetic": Rule(values.decimal_result, values.decimal_label),
    "dice": Rule(values.lowest_terms),
    "family_relationships": Rule(values.relation, labels.relation),
    "figlet_font": Rule(values.letters, well_posed=lambda item: len(item.question.split()) > 6),
    "fraction_simplification": Rule(
        values.lowest_terms,
        labels.fraction,
        well_posed=lambda item: item.facts["factor"] > 1,
    ),
    "game_of_life": Rule(grids.same_cells, well_posed=lambda item: "1" in item.answer),
    "game_of_life_halting": Rule(values.truth, grids.halts),
    "graph_color": Rule(lists.colouring, lambda item: json.dumps(item.facts["possible_answer"])),
    "group_anagrams": Rule(lists.anagram_groups),
    "gsm_symbolic": Rule(values.quotient, labels.word_problem, well_posed=_is_sound_story),
    "intermediate_integration": Rule(algebra.antiderivative, algebra.integral_label),
    "jugs": Rule(moves.jugs, moves.jugs_label),
    "kakurasu": Rule(grids.kakurasu),
    "knight_swap": Rule(moves.knight_swap, moves.knight_label),
    "knights_knaves": Rule(lists.roles),
    "letter_jumble": Rule(lists.words, well_posed=_not_given_away),
    "leg_counting": Rule(
        values.number,
        note="A starfish has 5 legs, a scorpion 8, a crab, lobster or shrimp 10, and a woodlouse "
        "14. Sea slugs, jellyfish, flatworms and leeches have none.",
    ),
    "mahjong_puzzle": Rule(values.word, labels.mahjong),
    "manipulate_matrix": Rule(
        grids.same_cells,
        note="Rotate clockwise. To mirror horizontally, reverse the order of the rows; to mirror "
        "vertically, reverse each row.",
    ),
    "maze": Rule(values.number, note="A step goes up, down, left or right."),
    "n_queens": Rule(grids.queens),
    "needle_haystack": Rule(values.name_in_haystack),
    "number_format": Rule(values.extreme),
    "palindrome_generation": Rule(values.palindrome),
    "palindrome_partitioning": Rule(lists.partitions, note="List every such partition."),
    "polynomial_equations": Rule(algebra.roots, algebra.roots_label),
    "polynomial_multiplication": Rule(
        algebra.expanded, well_posed=algebra.is_a_product, note="Expand it and collect like terms."
    ),
    "pool_matrix": Rule(grids.pooled, note="A region that passes the edge is cut short, and kept."),
    "power_function": Rule(values.power, note="A minus sign is part of the base."),
    "prime_factorization": Rule(values.prime_factors),
    "propositional_logic": Rule(
        logic.conclusion,
        logic.conclusion_label,
        well_posed=logic.allows_inference,
        note="The conclusion must need at least two premises, and must not merely join them. It "
        "may hold no needless letter: if P follows, P ∨ Q is no conclusion.",
    ),
    "puzzle24": Rule(algebra.target),
    "quantum_lock": Rule(
        moves.quantum_lock, note="A button can be pressed only while the light is as it says."
    ),
    "rubiks_cube": Rule(
        moves.cube, moves.cube_label, well_posed=lambda item: not moves.cube("", item)
    ),
    "rush_hour": Rule(moves.rush_hour, solver=moves.rush_hour_solver),
    "sentence_reordering": Rule(values.sentence, labels.sentence, well_posed=_not_given_away),
    "shortest_path": Rule(moves.path),
    "simple_geometry": Rule(values.number, well_posed=lambda item: float(item.answer) < 180),
    "simple_integration": Rule(
        algebra.antiderivative, well_posed=lambda item: item.facts["integrand"] != "0"
    ),
    "sokoban": Rule(moves.sokoban),
    "survo": Rule(grids.survo),
    "syllogism": Rule(
        values.truth, logic.syllogism_label, note="Every group named has at least one member."
    ),
    "time_intervals": Rule(
        values.duration,
        labels.interval,
        well_posed=lambda item: item.answer[0] != "-",
        note="With no dates given, an end that is before the start is on the next day.",
    ),
    "tower_of_hanoi": Rule(moves.hanoi),
    "tsumego": Rule(grids.capture, grids.capture_label, well_posed=grids.can_capture),
    "word_ladder": Rule(moves.word_ladder),
    "word_sorting": Rule(lists.words_with_case),
}
_OLDER_NOTES = {
    ("propositional_logic", 1): "A tautology is no conclusion. Nor is a premise restated, joined "
    "to other premises, or weakened by adding to it."
}


def note_on(item: Item) -> str:
    return _OLDER_NOTES.get((item.task, item.version), RULES[item.task].note)
