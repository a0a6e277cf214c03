"""Plotly figures, as plain dicts. Pages and the static report share them."""
