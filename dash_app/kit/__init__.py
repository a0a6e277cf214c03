"""The parts that pages are made of. Their styles are in assets/css."""

from benchlake.dash_app.kit.address_controls import address_select, date_input, query_input
from benchlake.dash_app.kit.badge import badge, change_badge
from benchlake.dash_app.kit.button import button, copy_button, download_button, external_link
from benchlake.dash_app.kit.card import card
from benchlake.dash_app.kit.chart import Figure, SeriesStyle, chart, escape_label, legend, series_style
from benchlake.dash_app.kit.column import Column
from benchlake.dash_app.kit.drawer import drawer
from benchlake.dash_app.kit.empty import empty_state
from benchlake.dash_app.kit.facts import facts
from benchlake.dash_app.kit.filter_bar import filter_bar
from benchlake.dash_app.kit.form import (
    action_button,
    checkbox,
    form,
    form_name,
    select,
    text_area,
    text_input,
    tick_buttons,
    tick_group,
)
from benchlake.dash_app.kit.header import page_header
from benchlake.dash_app.kit.nodes import Child, InReport, Node, Tone, el, grid, icon, row
from benchlake.dash_app.kit.notice import notice
from benchlake.dash_app.kit.pager import paging
from benchlake.dash_app.kit.switches import is_on, segmented, segments, switch, tab_row, tabs, toggle
from benchlake.dash_app.kit.table import table
from benchlake.dash_app.kit.text import compared_text, count_text, percent_text, step_text, time_text
from benchlake.dash_app.kit.tile import stat_tile
from benchlake.dash_app.kit.time_range import time_range

__all__ = [
    "Child",
    "Column",
    "Figure",
    "InReport",
    "Node",
    "SeriesStyle",
    "Tone",
    "action_button",
    "address_select",
    "badge",
    "button",
    "card",
    "change_badge",
    "chart",
    "checkbox",
    "compared_text",
    "copy_button",
    "count_text",
    "date_input",
    "download_button",
    "drawer",
    "el",
    "empty_state",
    "escape_label",
    "external_link",
    "facts",
    "filter_bar",
    "form",
    "form_name",
    "grid",
    "icon",
    "is_on",
    "legend",
    "notice",
    "page_header",
    "paging",
    "percent_text",
    "query_input",
    "row",
    "segmented",
    "segments",
    "select",
    "series_style",
    "stat_tile",
    "step_text",
    "switch",
    "tab_row",
    "table",
    "tabs",
    "text_area",
    "text_input",
    "tick_buttons",
    "tick_group",
    "time_range",
    "time_text",
    "toggle",
]
