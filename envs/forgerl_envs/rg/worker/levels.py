"""The config of each level: the library's curriculum at its upper bounds, mended where need be."""

import importlib
from dataclasses import replace
from functools import cache
from typing import Any

from forgerl_envs.rg.item import MAJOR
from forgerl_envs.rg.worker import library
from forgerl_envs.rg.worker.balance import balance_of

# A tuple gives a value for each level.
MENDED: dict[str, dict[str, Any]] = {
    # The library refuses these levels, or finds no item for them.
    "caesar_cipher": {"min_rotation": (5, 10, 15), "max_rotation": (15, 20, 25)},
    "knight_swap": {
        "min_nodes": (6, 7, 8, 10),
        "max_nodes": (7, 8, 9, 11),
        "min_pieces": 2,
        "max_pieces": 2,
        "min_steps": (1, 4, 8, 8),
        "max_steps": (10, 14, 20, 30),
    },
    "letter_jumble": {"min_word_len": (1, 2, 3, 4), "max_word_len": (6, 10, 15, 30)},
    "modulo_grid": {"max_target": (1, 2, 3, 7, 9, 21)},
    "puzzle24": {"min_value": 1, "max_value": (5, 6, 7, 8, 9, 10)},
    "spell_backward": {"min_word_len": (3, 5, 7, 9, 10), "max_word_len": (3, 5, 7, 9, 10)},
    # Drawing an item would be slow.
    "circuit_logic": {
        "min_terms": (3, 5, 10, 14),
        "max_terms": (5, 10, 14, 18),
        "min_inputs": (2, 4, 5, 6),
        "max_inputs": (4, 6, 7, 8),
    },
    "countdown": {"min_value": 1, "max_value": (100, 150, 200, 300)},
    "kakurasu": dict.fromkeys(["min_rows", "max_rows", "min_cols", "max_cols"], (4, 6, 7, 8)),
    "polynomial_multiplication": {
        "min_terms": (2, 4, 5, 6),
        "max_terms": (4, 6, 7, 8),
        "max_polynomials": (3, 4, 5, 6),
    },
    "futoshiki": {"min_board_size": (4, 5, 6, 7), "max_board_size": (4, 5, 6, 7)},
    "jugs": {"num_jugs": 3, "difficulty": (5, 8, 10, 12)},
    "n_queens": {
        "n": (5, 6, 8, 9, 10),
        "min_remove": (2, 3, 5, 6, 7),
        "max_remove": (4, 5, 7, 8, 9),
    },
    "sokoban": {"min_boxes": 2, "max_boxes": (2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 5, 5, 5, 5)},
    "zebra_puzzles": {"num_people": (2, 3, 4, 4, 5), "num_characteristics": (2, 3, 4, 5, 5)},
    # Too few distinct items for three splits.
    "coin_flip": {"max_trials": tuple(range(6, 19))},
    "intermediate_integration": {"outer_constant_max": 12},
    "propositional_logic": {
        "min_vars": (3, 4, 6, 8, 10),
        "max_vars": (3, 4, 6, 8, 10),
        "min_complexity": 1,
        "max_complexity": (2, 3, 3, 4, 5),
    },
    "rush_hour": {"min_moves": (1, 15, 30), "max_moves": (14, 29, 60)},
    "sentence_reordering": {
        "min_words_in_sentence": (5, 15, 25),
        "max_words_in_sentence": (15, 25, 100),
    },
    "tower_of_hanoi": {
        "min_disks": (2, 4, 7, 11),
        "max_disks": (4, 6, 10, 15),
        "min_pegs": (3, 3, 4, 5),
        "max_pegs": (4, 4, 5, 5),
    },
    # The items would be ill-posed: floats too large to be exact, boards that die out or are printed
    # with "...", candidates that are all equal, polygons that cannot be convex.
    "complex_arithmetic": {
        **dict.fromkeys(["min_real", "min_imag"], (-10, -100, -(10**4), -(10**6))),
        **dict.fromkeys(["max_real", "max_imag"], (10, 100, 10**4, 10**6)),
    },
    "game_of_life": {
        **dict.fromkeys(["grid_size_x", "grid_size_y"], (10, 15, 20, 30)),
        "filled_cells": (25, 70, 140, 350),
    },
    "game_of_life_halting": {
        **dict.fromkeys(["grid_size_x", "grid_size_y"], (12, 18, 26, 30)),
        "num_oscillators": (2, 3, 3, 4),
    },
    "number_format": {"max_delta": (10.0, 1.0, 0.1, 0.05)},
    "simple_geometry": {"min_angle": (80, 125, 150), "max_angle": (170, 175, 178)},
}


@cache
def level_config(task: str, level: int, version: int = MAJOR) -> Any:
    # A whole `acre` dataset is made at once, and five is the least that holds each kind of item.
    fixed = {"size": 5 if task == "acre" else 1}
    curriculum = library.curriculum(task)
    if curriculum is None:
        return library.config_type(task)(**fixed)
    coaching = importlib.import_module("reasoning_gym.coaching.base_curriculum")
    curriculum.set_global_level(level - 1)
    upper_bounds = coaching.DefaultCurriculumContext(coaching.RangeAttributeMode.UPPER_BOUND)
    mended = {
        name: value[level - 1] if isinstance(value, tuple) else value
        for name, value in {**MENDED.get(task, {}), **balance_of(task, version).config}.items()
    }
    return replace(curriculum.generate_configuration(fixed, upper_bounds), **mended)
