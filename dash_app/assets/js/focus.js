// Keeps the keyboard's place when a view changes or a drawer closes.
"use strict";
{
  const nameOf = (element) => element.getAttribute("aria-label") ?? element.textContent;
  /** What last had the focus in the page itself, not in a drawer or a menu. */
  let place = null;
  benchlake.on("focusin", "main", (_, { target }) => {
    const all = [...document.querySelectorAll("main :is(a[href], button, input)")];
    place = { element: target, name: nameOf(target), position: all.indexOf(target), path: location.pathname };
  });

  /** The element that had the focus, or else the one that stands for it in the new view. */
  function successor() {
    if (place.element.isConnected && place.element.matches(":not(a), [href]")) return place.element;
    const all = [...document.querySelectorAll("main :is(a[href], button, input)")];
    const namesakes = all.filter((element) => nameOf(element) === place.name);
    return namesakes.length === 1 ? namesakes[0] : all[Math.min(place.position, all.length - 1)];
  }

  addEventListener("viewshown", () => {
    const main = document.querySelector("main");
    if (!place) return;
    const isLost = document.activeElement === document.body;
    if (place.path !== location.pathname && (isLost || main.contains(document.activeElement))) main.focus({ preventScroll: true });
    else if (isLost) (successor() ?? main).focus({ preventScroll: true });
  });

  benchlake.on("click", ".skip-link", (_, event) => {
    event.preventDefault(); // The anchor would go into the address.
    document.querySelector("main").focus();
  });
}
