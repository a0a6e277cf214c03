"""Uses the dashboard in a browser as a person does, and reads views without one."""

import json
import re

# Ordinary typing has about eight keys a second.
KEY_DELAY_MS = 120
# An answer that takes this long is overtaken by a person's next click or keys.
SLOW_ANSWER_MS = 600

_DELAY_ANSWERS = """(delay) => {
  const fetchNow = window.fetch;
  window.fetch = async (...request) => {
    const response = await fetchNow(...request);
    if (String(request[0]).includes('_dash-update-component')) await new Promise((done) => setTimeout(done, delay));
    return response;
  };
}"""


def visit(page, url):
    page.goto(url)
    page.settle()


def open_view(page, address):
    """Show another view without loading the page again, as a link does."""
    page.evaluate("(address) => benchlake.navigate(address)", address)
    page.settle()


def reload(page):
    page.reload()
    page.settle()


def slow_answers(page, delay=SLOW_ANSWER_MS):
    """Until the page is loaded again, the answer to each callback arrives late."""
    page.evaluate(_DELAY_ANSWERS, delay)


def type_in(field, text):
    """Replace a field's text, a key at a time. Short texts keep a test quick."""
    field.click()
    field.press("ControlOrMeta+a")
    field.press_sequentially(text, delay=KEY_DELAY_MS)


def pick(menu, option):
    """Open a menu, and click the option that starts with this text."""
    if not menu.evaluate("(field) => field === document.activeElement && field.closest('.facet')"):
        menu.click()
    menu.page.get_by_role("option", name=re.compile(rf"^{re.escape(option)}".replace("/", r"\/"))).first.click()


def filter_menu(page, label):
    """Open the filter bar's menu with this label unless it is open, and return its search field."""
    field = page.locator(".facet").get_by_label(label, exact=True)
    if not field.count():
        page.locator(".facet").get_by_role("button", name=re.compile(rf"^{label} ?[\d/]+$".replace("/", r"\/"))).click()
    field.wait_for()
    return field


def wait_for_address(page, ending):
    """Wait until the address ends so and its view is drawn. A field changes the address a moment after its last key."""
    page.wait_for_function("(ending) => location.href.endsWith(ending)", arg=ending)
    page.settle()


def traces(page, kind):
    """The traces with this `meta`, of the charts that are drawn."""
    drawn = page.evaluate("[...document.querySelectorAll('.js-plotly-plot')].flatMap((plot) => plot.data)")
    return [trace for trace in drawn if trace["meta"] == kind]


def point_at(page, selector):
    """Move the mouse onto a chart's mark, and return where it is."""
    box = page.locator(selector).first.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    page.locator(".hovertext").wait_for()
    return centre


def view_of(response):
    """The components that a page's HTML brings, as Dash's JSON."""
    return json.loads(re.search(r'id="first-view"[^>]*>(.*?)</script>', response.text)[1])


def first_view(response):
    return json.dumps(view_of(response))


def components(tree, kind=None):
    """Yield the props of each component in `view_of`'s tree, or of those of one kind, such as "Graph"."""
    if isinstance(tree, list):
        for child in tree:
            yield from components(child, kind)
    elif isinstance(tree, dict):
        if kind in (None, tree["type"]):
            yield tree["props"]
        yield from components(tree["props"].get("children"), kind)


def navigation_bar(client, path="/", **options):
    """The JSON that fills the navigation bar, asked for as Dash's renderer does. `options` go to the request."""
    (callback,) = (each for each in client.get("/_dash-dependencies").json if "tabs.children" in each["output"])
    outputs = [
        dict(zip(("id", "property"), name.split("."), strict=True)) for name in callback["output"][2:-2].split("...")
    ]
    inputs = [each | {"value": path if each["property"] == "pathname" else 0} for each in callback["inputs"]]
    body = {"output": callback["output"], "outputs": outputs, "inputs": inputs, "changedPropIds": []}
    return json.dumps(client.post("/_dash-update-component", json=body, **options).json["response"])
