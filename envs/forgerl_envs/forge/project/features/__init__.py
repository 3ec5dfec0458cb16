"""The catalogue of features: every module in the `tierN` folders beside this file."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from forgerl_envs.forge.project.feature import Feature


@cache
def catalogue() -> Mapping[str, Feature]:
    found = pkgutil.walk_packages(__path__, f"{__name__}.")
    modules = [importlib.import_module(entry.name) for entry in found if not entry.ispkg]
    return {module.feature.name: module.feature for module in modules}
