"""Print each dependency of pyproject.toml pinned to its lower bound, as a constraints file."""

import re
import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print("==".join(re.match(r"([\w-]+)>=([^,]+)", requirement).groups()))
