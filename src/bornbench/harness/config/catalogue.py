"""Where configs are found, and what they offer."""

from collections.abc import Sequence
from pathlib import Path

from bornbench.errors import InputError

PACKAGE = Path(__file__).parents[2]
# A wheel carries conf/ and sweeps/ inside the package; a checkout has them at its root.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
SWEEPS = "sweeps"


def catalogue(
    config_dirs: Sequence[Path], config_path: Path | None = None
) -> dict[str, dict[str, Path]]:
    """The YAML file of every choice of every group. Only `config_path` may replace one."""
    shipped = [*sorted((SHIPPED / "conf").glob("*/")), SHIPPED / SWEEPS]
    groups: dict[str, dict[str, Path]] = {}
    for folder in shipped:
        choices = groups[folder.name] = {}
        for source in folder, *(directory / folder.name for directory in config_dirs):
            for file in sorted(source.glob("*.yaml")):
                if not choices.setdefault(file.stem, file).samefile(file):
                    raise InputError(f"{folder.name}={file.stem} already exists. Rename {file}.")
        if config_path:
            choices |= {file.stem: file for file in (config_path / folder.name).glob("*.yaml")}
    return groups


def description(file: Path) -> str:
    """A config's first comment."""
    lines = file.read_text(encoding="utf-8").splitlines()
    comments = (line[1:].strip() for line in lines if line.startswith("#"))
    return next((comment for comment in comments if not comment.startswith("@")), "")
