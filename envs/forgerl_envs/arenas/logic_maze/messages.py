"""Every sentence of the arena, as messages for the catalogs."""

from typing import NamedTuple

from forgerl_envs.arenas.logic_maze.maze import Form
from forgerl_envs.variations.language import N_
from forgerl_envs.variations.traps import DEFINITIONS, Trap


class Domain(NamedTuple):
    """What a setting calls the task, a room, a gate, a switch and a key."""

    task: str
    room: str
    gate: str
    switch: str
    key: str


DOMAINS = {
    "maze": Domain(
        N_("Find your way out of a maze. In each room, guides tell you which gate to take."),
        # Translators: short labels like this one end in a number {n} or a Latin letter {g}. They
        # are put into other messages as they are.
        N_("Room {n}"),
        N_("Gate {g}"),
        N_("Switch {n}"),
        N_("Key {n}"),
    ),
    "mathematical_proof": Domain(
        N_("Complete a proof. At each step, colleagues tell you which lemma to apply."),
        N_("Step {n}"),
        N_("Lemma {g}"),
        N_("Assumption {n}"),
        N_("Definition {n}"),
    ),
    "legal_argument": Domain(
        N_("Win a court case. At each hearing, advisers tell you which precedent to cite."),
        N_("Hearing {n}"),
        N_("Precedent {g}"),
        # Translators: a request made to a court.
        N_("Motion {n}"),
        # Translators: a piece of evidence in court.
        N_("Exhibit {n}"),
    ),
    "software_debugging": Domain(
        N_("Trace a bug to its cause. In each layer, engineers tell you which module to open."),
        N_("Layer {n}"),
        N_("Module {g}"),
        # Translators: a software setting that is on or off.
        N_("Flag {n}"),
        N_("Password {n}"),
    ),
    "medical_diagnosis": Domain(
        N_("Reach a diagnosis. At each visit, doctors tell you which test to order."),
        # Translators: a patient's appointment.
        N_("Visit {n}"),
        N_("Test {g}"),
        # Translators: a device that watches a patient.
        N_("Monitor {n}"),
        N_("Sample {n}"),
    ),
}

# Translators: a "stage" is a room, step, hearing, layer or visit. A "choice" is a gate, lemma,
# precedent, module or test. Use the same words for them, and for "fact" and "move", throughout.
RULES = N_(
    "At each stage one choice is right and leads on; the others are dead ends. Each person only"
    " tells the truth or only lies, but may change between stages. Facts are always true."
)
# Translators: a "setting" is a switch, assumption, motion, flag or monitor.
LOCK_RULES = N_(
    "A choice works only while its needs are met. Reply with a setting's number to turn it on or"
    " off."
)
KEY_RULES = N_("Making the choice that leads to an item gives you that item, for this stage only.")
FORMAT = N_("Every reply costs one move. To make a choice, reply with its letter.")
COMPACT_RULES = N_(
    "Each person only lies or only tells the truth. Facts are true. Reply with the letter of the"
    " right choice, or with a setting's number to change it."
)
# Translators: {honest} and {liar} are sample lines such as "Ada = yes"; {move} is like "Move: A".
EXPLAIN = N_(
    "You may first state who tells the truth at this stage, like {honest} or {liar}. Then end with"
    " a line like {move}."
)

CLUES = {
    # Translators: {a} and {b} are labels such as "Gate A".
    (Form.WAY, True): N_("The right choice is {a}."),
    (Form.WAY, False): N_("The right choice is not {a}."),
    (Form.EITHER, True): N_("The right choice is {a} or {b}."),
    (Form.EITHER, False): N_("The right choice is neither {a} nor {b}."),
    # Translators: {a} is a label such as "Gate A", and {item} one such as "Key 2".
    (Form.KEY, True): N_("{a} leads to {item}."),
    (Form.KEY, False): N_("{a} does not lead to {item}."),
    # Translators: {x} and {y} are given names of any gender, here and below.
    (Form.HONEST, True): N_("{x} tells the truth."),
    (Form.HONEST, False): N_("{x} lies."),
    (Form.ALIKE, True): N_("{x} and {y} both lie or both tell the truth."),
    (Form.ALIKE, False): N_("Exactly one of {x} and {y} lies."),
    # Translators: {names} is a list of given names.
    (Form.LIARS, True): N_("The number of liars among {names} is {n}."),
    # Translators: {stage} is a label such as "Room 2".
    (Form.WAS_HONEST, True): N_("{x} told the truth earlier ({stage})."),
    (Form.WAS_HONEST, False): N_("{x} lied earlier ({stage})."),
}
FACT = N_("Fact: {sentence}")
# Translators: a person says a whole sentence. Only the punctuation may need to change.
SPEECH = N_("{name}: {sentence}")
# Translators: a heading over what was said at a past stage, such as "Room 2".
EARLIER = N_("Earlier ({stage}):")

# Translators: {a} is a label such as "Gate A". {needs} is a list such as "Switch 1 on and Key 2".
NEEDS_ALL = N_("{a} needs {needs}.")
NEEDS_AT_LEAST = N_("{a} needs at least {n} of these: {needs}.")
NEEDS_EXACTLY = N_("{a} needs exactly {n} of these: {needs}.")
STATES = {
    # Translators: a list item. {setting} is a label such as "Switch 1", which is turned on or off.
    True: N_("{setting} on"),
    False: N_("{setting} off"),
}
# Translators: the present state, a list such as "Switch 1 on and Switch 2 off".
NOW = N_("Now: {states}.")
HOLDING = N_("You have {item}.")
# Translators: {choices} is a list of labels such as "Gate A".
TRIED = N_("Known dead ends: {choices}.")
COUNTERS = N_("Stages left: {stages}. Moves left: {moves}.")
# Translators: one word, which stands before a colon and the player's move, as in "Move: A".
MOVE = N_("Move")
# Translators: the one word that a player would write to go back.
BACK_WORD = N_("back")

DEAD_END = N_("This is a dead end. Reply {zero} to go back.")
LOCKED = N_("The needs of {a} are not met.")
# Translators: {moves} is a list such as "A, B or 1".
UNREADABLE = N_("That is not a legal move. Reply with just one of these: {moves}.")
OUT_OF_MOVES = N_("Too few moves are left to finish.")

TRAPS = {
    **DEFINITIONS,
    Trap.EDGE_CASE: N_("At the stage with the note, everyone lies."),
    Trap.CONTRADICTORY_PREMISES: N_(
        "Even without the note, no division into liars and truth-tellers fits what is said."
    ),
    Trap.DISTRACTOR: N_("The note is true, but nothing said by or about that person is needed."),
}
