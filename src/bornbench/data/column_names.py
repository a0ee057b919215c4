"""What the name of a column says about its role."""

import re
from functools import lru_cache

_COUNT = re.compile(r"(num|n|shot|sample)?(counts?|occurr?ences?)|multiplicity")
_LIKELY_COUNT = re.compile(r"(num|n)?shots|hits|freq|frequency")
_LABEL = re.compile(
    r"(class)?labels?|class|target|category|index|idx|(row|sample|shot|run)?id|unnamed0"
    r"|energy|energies|chainbreakfraction"
)
_LIKELY_LABEL = re.compile(r"y|digit|name|row|shot|sample|run|step|seed|time|timestamp|date")
_PROBABILITY = re.compile(r"p|probs?|probability|probabilities")
_ROLES = {
    "count": _COUNT,
    "likely count": _LIKELY_COUNT,
    "label": _LABEL,
    "likely label": _LIKELY_LABEL,
    "probability": _PROBABILITY,
}


def is_vague(name: str) -> bool:
    """No name, pandas' number for a column, or n, which may be a count or a size."""
    return name.lower() in ("", "n") or name.isdigit()


@lru_cache(256)
def role_of(name: str) -> str | None:
    """A role that is only likely holds unless the column is all bits."""
    plain = re.sub(r"[\W_]", "", name.lower())
    return next((role for role, names in _ROLES.items() if names.fullmatch(plain)), None)
