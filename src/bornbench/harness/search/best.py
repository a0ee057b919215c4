"""The winner as a sweep file."""

from collections.abc import Collection, Sequence
from typing import Any

import yaml

from bornbench.harness.config.composer import DEFINING_KEYS
from bornbench.harness.config.overrides import written
from bornbench.harness.config.parts import TARGET, with_value
from bornbench.harness.search.problem import SearchProblem
from bornbench.harness.search.space import Point


def best_yaml(problem: SearchProblem, point: Point, title: str) -> str:
    """Every setting is written out, so the file means the same after a default has changed."""
    grid = problem.test_grid.at(point)
    jobs = problem.test_jobs(point)
    used = {key for job in jobs for key in job.params}
    first = next(iter(grid))
    groups = {group: [choice] for group, choice in first.choices.items() if group in used}
    blocks = [
        groups | {key: values for key, values in block.items() if _is_used(key, used)}
        for block in grid.blocks
    ]
    tree: dict[str, Any] = {}
    for key in dict.fromkeys(key for job in jobs for key in job.used):
        if key.endswith(TARGET) or key in DEFINING_KEYS:
            continue
        # A run that has no use for the whole group ignores the key; any other might refuse it.
        users = [job for job in jobs if _is_used(key.partition(".")[0], job.used)]
        if key in first.undated and (formula := grid.formula(key)) is not None:
            tree = with_value(tree, key, formula)
        elif all(key in job.used and job.used[key] == users[0].used[key] for job in users):
            tree = with_value(tree, key, users[0].used[key])
        elif (formula := grid.formula(key)) is not None:
            tree = with_value(tree, key, formula)
    shared = {k: v for k, v in blocks[0].items() if all(each.get(k) == v for each in blocks)}
    params = {key: _axis(values) for key, values in shared.items()}
    content: dict[str, Any] = {"hydra": {"sweeper": {"params": params}}}
    if len(blocks) > 1:
        content["cases"] = [
            [f"{key}={_axis(values)}" for key, values in block.items() if key not in shared]
            for block in blocks
        ]
    if problem.plan.options.threads != 1:
        content["threads"] = problem.plan.options.threads
    body = yaml.safe_dump(content | tree, sort_keys=False, allow_unicode=True, width=1000)
    return f"# @package _global_\n# {title}\n{body}"


def _is_used(key: str, used: Collection[str]) -> bool:
    return key in used or any(other.startswith(f"{key}.") for other in used)


def _axis(values: Sequence[Any]) -> Any:
    if len(values) == 1 and isinstance(values[0], int | float):
        return values[0]
    return ",".join(map(written, values))
