// Keeps the keyboard's place when a view changes or a drawer closes.
"use strict";
{
  const CONTROLS = "a[href], button, input, textarea, summary, [aria-disabled]";
  // These open a calendar, a menu or a phone's keyboard when they get the focus.
  const FIELDS = "input:not([type=checkbox]), textarea";
  const main = () => document.querySelector("main");
  const dialogOf = (element) => element.closest("[aria-modal]");
  const controlsIn = (area) => [...area.querySelectorAll(CONTROLS)].filter((control) => control.checkVisibility());
  const nameOf = (element) => element.getAttribute("aria-label") ?? (element.name || element.textContent);

  /** What last had the focus in the page, and what has had it since in a drawer or dialog. */
  let inPage = null;
  let inDialog = null;
  addEventListener("focusin", ({ target }) => {
    if (!target.matches?.(CONTROLS)) return;
    const dialog = dialogOf(target);
    const area = dialog ?? target.closest("main, .topbar");
    if (!area) return;
    const place = { element: target, area, name: nameOf(target), position: controlsIn(area).indexOf(target) };
    inDialog = dialog && place;
    if (!dialog) inPage = place;
  });
  // A click on a chart opens a drawer without taking the focus.
  benchlake.on("pointerdown", ".chart", (chart) => dialogOf(chart) || (inPage = null));

  /** The element that had the focus, or else the nearest of the same name, or else whatever has taken its position. */
  function successor({ element, name, position }, area) {
    if (element.isConnected) return element;
    const controls = controlsIn(area);
    // Of two that are equally near, the later one wins.
    const distance = (control) => Math.abs(controls.indexOf(control) - position - 0.25);
    const namesakes = controls.filter((control) => nameOf(control) === name);
    const candidates = namesakes.length ? namesakes : controls.filter((control) => !control.matches(FIELDS));
    return candidates.sort((one, other) => distance(one) - distance(other))[0];
  }

  /** If the element with the focus has left the page, gives the focus to its successor. */
  function restore() {
    const last = inDialog ?? inPage;
    if (document.activeElement !== document.body || !last || last.element.isConnected) return;
    const dialog = inDialog && (inDialog.area.isConnected ? inDialog.area : document.querySelector(".drawer"));
    const target = dialog ? successor(inDialog, dialog) : inPage && successor(inPage, inPage.area);
    if (!dialog) inDialog = null;
    (target ?? main()).focus({ preventScroll: true });
  }
  addEventListener("answershown", restore);
  addEventListener("transitionend", () => setTimeout(restore)); // A dialog leaves the page when it has faded.

  let shownPath = location.pathname;
  addEventListener("viewshown", () => {
    if (shownPath === location.pathname) return;
    shownPath = location.pathname;
    const focused = document.activeElement;
    if (dialogOf(focused) || focused.id === "search") return;
    inPage = inDialog = null;
    main().focus({ preventScroll: true });
  });

  benchlake.on("click", ".skip-link", (_, event) => {
    event.preventDefault(); // The anchor would go into the address.
    main().focus();
  });
  benchlake.on("keydown", "a[role=switch]", (link, event) => {
    if (event.key !== " ") return;
    event.preventDefault(); // On a link, the space bar would scroll.
    link.click();
  });
}
