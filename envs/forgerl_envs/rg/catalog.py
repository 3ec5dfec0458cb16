"""The library's tasks, listed here so that describing them imports none of it."""

from dataclasses import dataclass

# By category, each task's highest level.
_LEVELS = {
    "algebra": {
        "complex_arithmetic": 4,
        "intermediate_integration": 8,
        "polynomial_equations": 4,
        "polynomial_multiplication": 4,
        "simple_equations": 4,
        "simple_integration": 4,
    },
    "algorithmic": {
        "ab": 4,
        "base_conversion": 4,
        "binary_alternation": 3,
        "binary_matrix": 4,
        "caesar_cipher": 3,
        "count_primes": 4,
        "cryptarithm": 3,
        "game_of_life": 4,
        "game_of_life_halting": 4,
        "graph_color": 3,
        "group_anagrams": 3,
        "isomorphic_strings": 4,
        "jugs": 4,
        "letter_counting": 7,
        "letter_jumble": 4,
        "manipulate_matrix": 5,
        "number_filtering": 4,
        "number_sorting": 7,
        "palindrome_generation": 3,
        "palindrome_partitioning": 3,
        "pool_matrix": 4,
        "ransom_note": 3,
        "rotate_matrix": 4,
        "rotten_oranges": 4,
        "sentence_reordering": 3,
        "spell_backward": 5,
        "spiral_matrix": 4,
        "string_insertion": 3,
        "string_manipulation": 4,
        "string_splitting": 3,
        "string_synthesis": 3,
        "word_ladder": 2,
        "word_sequence_reversal": 3,
        "word_sorting": 4,
    },
    "arc": {
        "arc_1d": 4,
        "arc_agi": 4,
        "rearc": 7,
    },
    "arithmetic": {
        "basic_arithmetic": 5,
        "bitwise_arithmetic": 10,
        "calendar_arithmetic": 4,
        "chain_sum": 11,
        "count_bits": 4,
        "decimal_arithmetic": 4,
        "decimal_chain_sum": 4,
        "dice": 4,
        "fraction_simplification": 3,
        "gcd": 4,
        "gsm_symbolic": 1,
        "lcm": 4,
        "leg_counting": 36,
        "number_format": 4,
        "power_function": 5,
        "prime_factorization": 3,
        "products": 11,
        "time_intervals": 7,
    },
    "code": {
        "bf": 3,
        "codeio": 4,
    },
    "cognition": {
        "color_cube_rotation": 4,
        "figlet_font": 5,
        "modulo_grid": 6,
        "needle_haystack": 3,
        "number_sequence": 4,
        "rectangle_count": 5,
        "rubiks_cube": 4,
    },
    "games": {
        "boxnet": 8,
        "countdown": 4,
        "emoji_mystery": 5,
        "futoshiki": 4,
        "kakurasu": 4,
        "knight_swap": 4,
        "mahjong_puzzle": 4,
        "maze": 3,
        "mini_sudoku": 4,
        "n_queens": 5,
        "puzzle24": 6,
        "rush_hour": 3,
        "sokoban": 14,
        "sudoku": 4,
        "survo": 4,
        "tower_of_hanoi": 4,
        "tsumego": 4,
    },
    "geometry": {
        "advanced_geometry": 4,
        "simple_geometry": 3,
    },
    "graphs": {
        "course_schedule": 4,
        "family_relationships": 9,
        "largest_island": 4,
        "path_star": 4,
        "quantum_lock": 10,
        "shortest_path": 4,
    },
    "induction": {
        "acre": 1,
        "list_functions": 1,
    },
    "logic": {
        "aiw": 9,
        "circuit_logic": 4,
        "knights_knaves": 4,
        "propositional_logic": 5,
        "self_reference": 10,
        "syllogism": 4,
        "zebra_puzzles": 5,
    },
    "probability": {
        "coin_flip": 13,
    },
}
_MODULES = {
    "acre": "acre.acre",
    "figlet_font": "figlet_fonts",
    "gsm_symbolic": "gsm_symbolic.gsm_symbolic",
    "list_functions": "list_functions.list_functions",
    "mahjong_puzzle": "mahjong",
    "number_sequence": "number_sequences",
    "syllogism": "syllogisms",
}


@dataclass(frozen=True, slots=True)
class Task:
    category: str
    levels: int
    module: str


TASKS = {
    name: Task(category, levels, f"reasoning_gym.{category}.{_MODULES.get(name, name)}")
    for category, tasks in _LEVELS.items()
    for name, levels in tasks.items()
}


def task_names() -> list[str]:
    return sorted(TASKS)
