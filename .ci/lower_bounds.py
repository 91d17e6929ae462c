"""Print each dependency that users install, pinned to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["geo"] + extras["plot"]:
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
