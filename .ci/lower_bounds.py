"""Print each dependency that users install, pinned to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
optional = extras["dask"] + extras["geo"] + extras["plot"]
for requirement in project["dependencies"] + optional:
    name, bound = requirement.split(">=")
    print(f"{name.replace('[array]', '[array,distributed]')}=={bound}")
