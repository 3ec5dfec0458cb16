"""The five tellings of one graph. Nothing here bears on who wins."""

from dataclasses import dataclass

from forgerl_envs.variations.language import N_


@dataclass(frozen=True, slots=True)
class Domain:
    setting: str
    attack: str
    reasons: tuple[str, ...]


DOMAINS = {
    "debate": Domain(
        N_("In a public debate, you argue that the city should build a tram line."),
        # Translators: here and below, {x} is a label such as K, and {targets} is one label or a
        # list of them, such as "B and D".
        N_("Argument {x} rebuts {targets}."),
        (
            N_("A newer survey shows the opposite."),
            N_("The costs were counted wrongly."),
            N_("Other cities have had a different experience."),
        ),
    ),
    "mathematical_proof": Domain(
        N_("At a seminar, you defend your proof that a series converges."),
        N_("Lemma {x} refutes {targets}."),
        (
            N_("There is a counterexample."),
            N_("The induction fails at its first step."),
            N_("One step divides by zero."),
        ),
    ),
    "legal_argument": Domain(
        N_("In court, you argue that a contract is valid."),
        # Translators: a submission is an argument that a lawyer puts before a court.
        N_("Submission {x} contests {targets}."),
        (
            N_("A higher court has ruled otherwise."),
            N_("The witness was not present."),
            N_("The law makes an exception for this case."),
        ),
    ),
    "software_debugging": Domain(
        N_("In an incident review, you argue that a cache bug crashed the server."),
        N_("Analysis {x} disproves {targets}."),
        (
            N_("The logs show a different order of events."),
            N_("That code never ran."),
            N_("The test used an old version."),
        ),
    ),
    "medical_diagnosis": Domain(
        N_("At a case conference, you defend a diagnosis of pneumonia."),
        # Translators: a finding is a result of a medical examination.
        N_("Finding {x} rules out {targets}."),
        (
            N_("A second scan shows otherwise."),
            N_("The blood sample was contaminated."),
            N_("A medicine explains the symptom."),
        ),
    ),
}
DEFAULT_DOMAIN = "debate"
