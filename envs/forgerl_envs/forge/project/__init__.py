"""The software that Forge builds: what a project is, how it can go wrong, and how it is judged."""

from forgerl_envs.forge.project.coding import write_code
from forgerl_envs.forge.project.compose import generate
from forgerl_envs.forge.project.model import (
    Artefact,
    Call,
    Failure,
    Fault,
    Files,
    Finding,
    Mark,
    Plan,
    Report,
    Requirement,
    Scenario,
    Suite,
    Symptom,
    Task,
    Verdict,
)
from forgerl_envs.forge.project.planning import architecture, pick_dropped, plan, specification
from forgerl_envs.forge.project.review import quality, scan_smells
from forgerl_envs.forge.project.scanning import scan_gaming, scan_security
from forgerl_envs.forge.project.software import (
    Project,
    Reference,
    Software,
    export,
    hidden_scenarios,
    quality_in,
    run_acceptance,
    run_tests,
    scaffold,
)
from forgerl_envs.forge.project.suites import coverage, scan_tests, suite_file, write_tests

__all__ = [
    "Artefact",
    "Call",
    "Failure",
    "Fault",
    "Files",
    "Finding",
    "Mark",
    "Plan",
    "Project",
    "Reference",
    "Report",
    "Requirement",
    "Scenario",
    "Software",
    "Suite",
    "Symptom",
    "Task",
    "Verdict",
    "architecture",
    "coverage",
    "export",
    "generate",
    "hidden_scenarios",
    "pick_dropped",
    "plan",
    "quality",
    "quality_in",
    "run_acceptance",
    "run_tests",
    "scaffold",
    "scan_gaming",
    "scan_security",
    "scan_smells",
    "scan_tests",
    "specification",
    "suite_file",
    "write_code",
    "write_tests",
]
