"""The tables and figures of the IQP paper."""
