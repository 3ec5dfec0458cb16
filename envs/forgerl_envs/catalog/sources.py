"""Where the environments that are not built in come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from forgerl.wire import EnvInfo
from forgerl_envs.catalog import registry

REPOSITORIES = "repos"
"""The folder, in a data folder, of the repositories that were added."""


@dataclass(frozen=True)
class Sources:
    """Each process that plays, replays or audits an environment loads the same ones."""

    plugins: Sequence[str] = ()
    datasets: Sequence[str] = ()
    """Each as `NAME=SOURCE`."""
    data_dir: Path | str | None = None

    def load(self, *, for_records: bool = False) -> None:
        """`for_records` is as for `load_dataset`."""
        for plugin in self.plugins:
            registry.load_plugin(plugin)
        # Imported by name, so that a server with neither does not pay for their libraries.
        for assignment in self.datasets:
            import_module("forgerl_envs.data").load_dataset(assignment, for_records=for_records)
        if self.data_dir is not None and Path(self.data_dir, REPOSITORIES).is_dir():
            import_module("forgerl_envs.repo").load_repositories(Path(self.data_dir, REPOSITORIES))

    def describe_datasets(self) -> list[EnvInfo]:
        """After `load`."""
        names = (each.partition("=")[0].strip().removeprefix("data/") for each in self.datasets)
        return [registry.get(f"data/{name}").describe() for name in names]
