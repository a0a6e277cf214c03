"""Finds what makes the open page hard to use: content out of reach, names cut to pieces, and axe-core's findings."""

from importlib.resources import files

PHONE = {"width": 390, "height": 800}
TABLET = {"width": 768, "height": 1024}

_AXE_SOURCE = files("axe_playwright_python").joinpath("axe.min.js").read_text(encoding="utf-8")
_RUN_AXE = """async ([within, rules]) => {
  const options = { runOnly: rules ?? undefined, resultTypes: ['violations'], preload: false };
  const { violations } = await axe.run(within ?? document, options);
  return violations.flatMap(({ id, impact, nodes }) =>
    nodes.map((node) => ({ impact, text: `${id}: ${node.html.slice(0, 160)} ${node.failureSummary}` })));
}"""

_SIDEWAYS = """() => [...document.querySelectorAll('html, body *:not(svg *)')].flatMap((element) => {
  const name = `${element.localName}.${element.getAttribute('class')}`;
  const scrolls = element.localName === 'html' || /auto|scroll/.test(getComputedStyle(element).overflowX);
  if (scrolls && element.scrollWidth > element.clientWidth + 1) return [`${name} scrolls sideways`];
  if (!element.matches('a, button, td, [role=dialog], [role=listbox], .mantine-Popover-dropdown')) return [];
  const { left, right } = element.getBoundingClientRect();
  const isOutside = left < -1 || right > document.documentElement.clientWidth + 1;
  return isOutside && element.checkVisibility() ? [`${name} is off the screen: ${element.textContent}`] : [];
})"""

# A word may be cut only where it has filled a line of a readable length.
_CUT_WORDS = """() => {
  const SHORTEST_LINE_PX = 130;
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = new Range();
  const lineCount = () => new Set([...range.getClientRects()].map((box) => box.top)).size;
  const faults = [];
  for (let text; (text = texts.nextNode()); ) {
    range.selectNode(text);
    const lines = lineCount();
    if (lines < 2 || range.getBoundingClientRect().width >= SHORTEST_LINE_PX) continue;
    if (lines > 3) faults.push(`${lines} short lines: ${text.data}`);
    for (const word of text.data.matchAll(/[a-z0-9]+/gi)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (lineCount() > 1) faults.push(`${word[0]} is cut: ${text.data}`);
    }
  }
  return faults;
}"""


def layout_faults(page):
    """What needs sideways scrolling, and each text that is squeezed into a narrow column."""
    return page.evaluate(_SIDEWAYS) + page.evaluate(_CUT_WORDS)


def axe_faults(page, within=None, rules=None):
    """What axe-core finds in the page or `within` a selector, by all of its `rules` unless some are named."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_AXE_SOURCE)  # The pages' content policy forbids a script tag with the source in it.
    return [
        found["text"]
        for found in page.evaluate(_RUN_AXE, [within, rules])
        if found["impact"] in ("serious", "critical")
    ]
