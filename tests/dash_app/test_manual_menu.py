"""The README's table is the manual's one index."""

import re

from benchlake.dash_app import manual
from tests.conftest import CHECKOUT


def test_every_page_is_in_the_index_once():
    listed = [name for names in manual.contents().values() for name in names]
    assert sorted(listed) == sorted(path.stem for path in (CHECKOUT / "docs").glob("*.md"))


def test_the_menu_goes_from_the_tutorial_to_the_reference(client):
    text = client.get("/docs/search").text
    menu = text[text.index('"Tutorial"') :]
    assert re.findall(r'"href":"/docs/([\w-]+)"', menu)[: len(manual.titles())] == list(manual.titles())
    landmarks = ["The demo", "Tasks: load", "Ingest", "Reference", "Glossary"]
    positions = [menu.index(f'"{landmark}"') for landmark in landmarks]
    assert positions == sorted(positions)
