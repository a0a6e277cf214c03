// Follows the site's links. dcc.Link does that too, but it always scrolls to the top, takes no ARIA attributes, and
// loses a choice whose answer has not come yet: every link in a view was made for that view's address.
"use strict";
{
  const { isLoading, navigate } = benchlake;
  const drawnAddress = () => new URL(document.querySelector(".view").dataset.address, location.href);

  /** The change that a link makes to the drawn address, made to the browser's newer one. */
  function rebased(link) {
    const drawn = drawnAddress().searchParams;
    const wanted = new URLSearchParams(link.search);
    const current = new URLSearchParams(location.search);
    const sets = (link.dataset.sets ?? "").split(" ");
    const isRemoved = ([key, value]) => sets.includes(key) || (drawn.has(key, value) && !wanted.has(key, value));
    const query = new URLSearchParams([...current].filter((pair) => !isRemoved(pair)));
    for (const [key, value] of wanted) {
      // A link may spell out a default that it does not set. A newer choice of that key wins.
      const isOverruled = link.dataset.sets && !drawn.has(key) && current.has(key);
      const isAdded = sets.includes(key) || !(drawn.has(key, value) || isOverruled);
      if (isAdded && !query.has(key, value)) query.append(key, value);
    }
    return benchlake.addressWith(query);
  }

  /** Returns a function that follows a link to another page as the next view has it, with that view's range and filters. */
  function followerInNextView(link) {
    const { href, pathname, textContent } = link;
    const drawn = drawnAddress().searchParams;
    const own = [...new URLSearchParams(link.search)].filter((pair) => !drawn.has(...pair));
    const isSame = (other) =>
      other.pathname === pathname && other.textContent === textContent && own.every((pair) => new URLSearchParams(other.search).has(...pair));
    return () => navigate([link, ...document.querySelectorAll(".view a")].find((each) => each.isConnected && isSame(each))?.href ?? href);
  }

  /** The clicks that wait for the view which is on the way, oldest first. */
  let postponed = [];
  let lastClicked = null;
  addEventListener("viewshown", () => {
    while (postponed.length && !isLoading()) postponed.shift()();
  });
  addEventListener("viewfailed", () => (postponed = []));
  addEventListener("popstate", (event) => event.isTrusted && (postponed = [])); // Back or Forward

  benchlake.on("click", "a[href]", (link, event) => {
    const isModified = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (isModified || event.defaultPrevented || link.target) return;
    if (link.origin !== location.origin || link.getAttribute("href").startsWith("#")) return;
    const isStale = isLoading() && link.closest(".view, .drawer") && drawnAddress().pathname === location.pathname;
    const isDownload = link.hasAttribute("download");
    if (isDownload && !isStale) return;
    event.preventDefault();
    // `data-of-view` marks a link that acts on the whole view, and `data-steps` one that goes on from where it is.
    const needsNextView = isDownload || link.dataset.ofView || (link.dataset.steps && link === lastClicked);
    lastClicked = link;
    if (!isStale) {
      if (event.isTrusted) postponed = [];
      navigate(link.href);
    } else if (needsNextView) postponed.push(() => link.isConnected && link.click());
    else if (link.pathname === location.pathname) navigate(rebased(link));
    else postponed.push(followerInNextView(link));
  });
}
