"""The tables and figures of the MRF paper."""
