// The hover and the arrow keys of figures/flame.py. Its boxes are ordinary links, so a zoom needs nothing here.
"use strict";
{
  const BOX = ".flame-row > a";
  // The hover keeps this many pixels from its box, and from the window's edges.
  const GAP = 8;
  const hover = Object.assign(document.createElement("div"), { className: "flame-hover", ariaHidden: "true" });
  const hideHover = () => hover.remove();

  /** Shows what the box's label tells a screen reader, under the box or else above it. */
  function showHover(box, x) {
    const [name, ...lines] = box.getAttribute("aria-label").split("\n");
    hover.replaceChildren(Object.assign(document.createElement("b"), { textContent: name }), lines.join("\n"));
    hover.style.left = 0; // Near the right edge it would wrap, and be measured too narrow.
    document.body.append(hover);
    const { top, bottom, left } = box.getBoundingClientRect();
    const { width, height } = hover.getBoundingClientRect();
    const fitsBelow = bottom + height + 2 * GAP < innerHeight;
    hover.style.left = `${Math.max(GAP, Math.min(x ?? left, document.documentElement.clientWidth - width - GAP))}px`;
    hover.style.top = `${fitsBelow ? bottom + GAP : top - height - GAP}px`;
  }
  const showForKeyboard = () => (document.activeElement.matches(`${BOX}:focus-visible`) ? showHover(document.activeElement) : hideHover());
  function followScroll() {
    if (!hover.isConnected) return;
    const pointedAt = document.querySelector(`${BOX}:hover`);
    if (pointedAt && !document.activeElement.matches(`${BOX}:focus-visible`)) showHover(pointedAt, parseFloat(hover.style.left));
    else showForKeyboard();
  }

  benchlake.on("pointermove", BOX, (box, event) => event.pointerType !== "touch" && showHover(box, event.clientX));
  benchlake.on("pointerout", BOX, hideHover);
  benchlake.on("focusin", BOX, showForKeyboard);
  benchlake.on("focusout", BOX, hideHover);
  addEventListener("scroll", followScroll, { capture: true, passive: true });

  const leftOf = (box) => parseFloat(box.style.left);
  const widthOf = (box) => parseFloat(box.style.width);
  const covers = (outer, inner) => Math.abs(leftOf(inner) + widthOf(inner) / 2 - leftOf(outer) - widthOf(outer) / 2) < widthOf(outer) / 2;

  /** The boxes of the row that is `step` rows below this box's. */
  function boxesNear(box, step) {
    const rows = [...box.closest(".flame").querySelectorAll(".flame-row")];
    return [...(rows[rows.indexOf(box.parentElement) + step]?.children ?? [])];
  }
  const MOVES = {
    ArrowLeft: (box) => box.previousElementSibling,
    ArrowRight: (box) => box.nextElementSibling,
    ArrowUp: (box) => boxesNear(box, -1).find((other) => covers(other, box)),
    ArrowDown: (box) => boxesNear(box, 1).find((other) => covers(box, other)),
    Home: (box) => box.closest(".flame").querySelector(BOX),
  };
  benchlake.on("keydown", BOX, (box, event) => {
    if (event.key === "Escape") hideHover();
    if (!(event.key in MOVES) || event.altKey || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    MOVES[event.key](box)?.focus();
  });

  // Dash uses the old boxes' elements for other frames, so after a zoom the focus goes to the zoomed frame.
  let takesFocus = false;
  let shownZoom;
  benchlake.on("click", `${BOX}, [data-shows-flame]`, (_, event) => {
    takesFocus = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  });
  addEventListener("viewshown", () => {
    const graph = document.querySelector(".flame");
    hideHover();
    if (graph && graph.dataset.zoom !== shownZoom) graph.scrollTop = 0;
    if (graph && takesFocus) {
      graph.closest(".card").scrollIntoView({ block: "nearest" });
      graph.querySelector(".zoomed").focus();
    }
    shownZoom = graph?.dataset.zoom;
    takesFocus = false;
  });
}
