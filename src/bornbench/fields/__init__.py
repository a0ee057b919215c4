"""Fields in time: the series, its codec to bitstrings, a flow solver and file readers."""

from bornbench.fields.codec import Codec
from bornbench.fields.series import FieldSeries, FieldSource

__all__ = ["Codec", "FieldSeries", "FieldSource"]
