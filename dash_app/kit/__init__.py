"""The parts that pages are made of. Each has a file here, and one of the same name in static/css/components."""

from benchlake.dash_app.kit.badge import badge, change_badge
from benchlake.dash_app.kit.button import button, download_button, external_link
from benchlake.dash_app.kit.card import card
from benchlake.dash_app.kit.chart import Figure, SeriesStyle, chart, escape_label, legend, series_style
from benchlake.dash_app.kit.drawer import drawer
from benchlake.dash_app.kit.empty import empty_state
from benchlake.dash_app.kit.facts import facts
from benchlake.dash_app.kit.filter_bar import filter_bar
from benchlake.dash_app.kit.form import action_button, check_all, checkbox, form, hidden, select, text_area, text_input
from benchlake.dash_app.kit.header import page_header
from benchlake.dash_app.kit.nodes import Child, Node, Tone, el, grid, icon, row
from benchlake.dash_app.kit.pager import paging
from benchlake.dash_app.kit.switches import is_on, segmented, tabs, toggle
from benchlake.dash_app.kit.table import Column, table
from benchlake.dash_app.kit.text import count_text, percent_text, time_text
from benchlake.dash_app.kit.tile import stat_tile
from benchlake.dash_app.kit.time_range import time_range

__all__ = [
    "Child",
    "Column",
    "Figure",
    "Node",
    "SeriesStyle",
    "Tone",
    "action_button",
    "badge",
    "button",
    "card",
    "change_badge",
    "chart",
    "check_all",
    "checkbox",
    "count_text",
    "download_button",
    "drawer",
    "el",
    "empty_state",
    "escape_label",
    "external_link",
    "facts",
    "filter_bar",
    "form",
    "grid",
    "hidden",
    "icon",
    "is_on",
    "legend",
    "page_header",
    "paging",
    "percent_text",
    "row",
    "segmented",
    "select",
    "series_style",
    "stat_tile",
    "table",
    "tabs",
    "text_area",
    "text_input",
    "time_range",
    "time_text",
    "toggle",
]
