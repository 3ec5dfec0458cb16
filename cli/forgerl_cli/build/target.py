"""What a build is to make, settled before anything is spent."""

from dataclasses import dataclass, replace
from pathlib import Path

from forgerl_cli.build import repository
from forgerl_cli.build.folder import BuildFolder, started_as
from forgerl_cli.build.kinds import PRODUCTS, kind_of
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.project import Project
from forgerl_envs.forge.teams.live.codebase import Codebase, Kind, codebase_of


@dataclass(frozen=True)
class Target:
    project: Project
    kind: Kind
    assumed: bool = False
    """Neither the brief nor the user named a kind."""

    @property
    def product(self) -> str:
        return PRODUCTS[self.kind]

    @property
    def codebase(self) -> Codebase | None:
        return codebase_of(self.project)

    def folder(self, output: Path) -> BuildFolder:
        patched = self.codebase if self.kind is Kind.PATCH else None
        checksum = repository.checksum(patched) if patched else ""
        return BuildFolder(output, self.project.brief, self.kind, checksum)


def choose_target(
    project: Project, output: Path, kind: str | None = None, into: Path | None = None
) -> Target:
    """Without `kind`, a build that has started keeps its own, and a new one follows the brief."""
    if into and kind:
        raise RequestError("cannot_build", "--into makes a patch, so it takes no --kind.")
    named = Kind.PATCH if into else kind or started_as(output, project.brief)
    found = named or kind_of(project.brief)
    if found == Kind.PATCH and not into:
        raise RequestError("cannot_build", f"{output} holds a patch's build. Give its --into.")
    chosen = next((each for each in Kind if each == found), Kind.SERVICE)
    if chosen is Kind.SERVICE:
        return Target(project, chosen, assumed=not found)
    codebase = repository.read_repository(into, output) if into else Codebase(chosen)
    name = "Project" if project.name == "Service" else project.name  # A brief with no title.
    return Target(replace(project, name=name, software=codebase), chosen)
