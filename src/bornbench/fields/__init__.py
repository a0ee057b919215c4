"""Fields in time: the series, its codec to bitstrings, a flow solver and file readers."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.fields.codec import Codec
    from bornbench.fields.files import read_field
    from bornbench.fields.kolmogorov import Kolmogorov
    from bornbench.fields.series import FieldSeries, FieldSource

__all__ = ["Codec", "FieldSeries", "FieldSource", "Kolmogorov", "read_field"]
__getattr__, __dir__ = lazy_exports(__name__)
