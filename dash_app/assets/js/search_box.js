// The keys of search_box.py: `/` or Ctrl-K, arrows, Enter, Shift-Enter and Escape.
"use strict";
{
  // If Enter has had no suggestions by then, the page of all matches opens. It can say that the server is down.
  const LONGEST_WAIT_MS = 10_000;
  const field = () => document.getElementById("search");
  const list = () => document.getElementById("suggestion-list");
  /** How many lines the arrows have moved since the last letter. They count even before the answer comes. */
  let steps = 0;
  /** The timer of an Enter that came before the answer to the last letter. */
  let waiting = null;

  function stopWaiting() {
    clearTimeout(waiting);
    waiting = null;
  }
  function close() {
    field().setRangeText("", 0, field().value.length); // Dash may not know the last letters yet, so it cannot clear them.
    field().dispatchEvent(new Event("input", { bubbles: true }));
    field().blur();
  }
  /** Opens an address, or without one the page of all matches. */
  function open(href) {
    const q = field().value.trim();
    close();
    benchlake.navigate(href ?? field().closest("[data-page]").dataset.page + (q && `?${new URLSearchParams({ q })}`));
  }
  /** Marks the chosen suggestion, and opens it if Enter is waiting for this answer. */
  function update() {
    if (document.activeElement !== field()) return;
    const options = [...list().children];
    const chosen = options.at(steps % options.length);
    for (const option of options) option.ariaSelected = option === chosen;
    field().setAttribute("aria-activedescendant", chosen?.id ?? "");
    chosen?.scrollIntoView({ block: "nearest" });
    if (waiting && list().dataset.text === field().value) open(chosen?.href);
  }
  addEventListener("answershown", update);

  addEventListener("keydown", (event) => {
    const isTyping = event.target.closest?.("input:not([type=checkbox]), textarea, select");
    const isShortcut = event.ctrlKey || event.metaKey ? event.key?.toLowerCase() === "k" : event.key === "/" && !isTyping;
    if (!isShortcut || !field()) return;
    event.preventDefault();
    field().focus();
    field().select();
  });
  benchlake.on("keydown", "#search", (_, event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) steps += step;
    else if (event.key === "Enter" && event.shiftKey) open();
    else if (event.key === "Enter") waiting ??= setTimeout(() => open(), LONGEST_WAIT_MS);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
    update();
  });
  benchlake.on("input", "#search", () => {
    stopWaiting();
    steps = 0;
    update();
  });
  benchlake.on("focusin", "#search", (input) => (input.ariaExpanded = true));
  benchlake.on("focusout", "#search", (input) => {
    input.ariaExpanded = false;
    input.removeAttribute("aria-activedescendant");
    stopWaiting();
  });

  benchlake.on("mousedown", ".suggestions", (_, event) => event.preventDefault()); // The field keeps the focus.
  benchlake.on("mousemove", ".suggestions a", (option) => {
    steps = [...list().children].indexOf(option);
    update();
  });
  benchlake.on("click", ".suggestions a", close);
}
