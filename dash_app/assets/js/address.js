// Changes the address without loading the page again, and scrolls when its view has come.
"use strict";
{
  const page = document.documentElement;
  let asked = location.href;
  /** The address that Dash knows. It differs from the browser's only after an old link has been replaced. */
  benchlake.askedAddress = () => asked;

  /** Shows another view of this site. `replace` is for typing, which should not fill the history. */
  benchlake.navigate = (href, { replace = false } = {}) => {
    if (new URL(href, location.href).href === location.href) return benchlake.refresh();
    history[replace ? "replaceState" : "pushState"](null, "", href);
    dispatchEvent(new PopStateEvent("popstate")); // Each dcc.Location listens for it.
  };
  addEventListener("popstate", () => {
    if (asked !== location.href) page.dataset.view = "loading";
    asked = location.href;
  });

  /** This page's address with another query. */
  benchlake.addressWith = (query) => {
    const text = query.toString().replaceAll("%2C", ",").replaceAll("%3A", ":");
    return location.pathname + (text && `?${text}`);
  };

  // `param.page` filters on a parameter; any other `NAME.page` is the page of a table.
  const isPageKey = (key) => /(^|\.)page$/.test(key) && !/^param\./i.test(key);

  /** Replaces some keys of the address, in any letter case; null or [] removes a key. Paging starts again. */
  benchlake.setKeys = (changes, { keepsPages = false, ...options } = {}) => {
    // A notice with `data-stale-keys` names keys that the view has ignored. They leave the address with the next change.
    const stale = page.dataset.view === "ready" && document.querySelector("[data-stale-keys]")?.dataset.staleKeys;
    const changed = [...Object.keys(changes), ...(stale ? stale.split(" ") : [])].map((key) => key.toLowerCase());
    const stays = ([key]) => !changed.includes(key.toLowerCase()) && (keepsPages || !isPageKey(key));
    const added = Object.entries(changes).flatMap(([key, values]) => [values ?? []].flat().map((value) => [key, value]));
    const query = new URLSearchParams([...[...new URLSearchParams(location.search)].filter(stays), ...added]);
    benchlake.navigate(benchlake.addressWith(query), options);
  };

  let subject;
  addEventListener("viewshown", () => {
    const { subject: shown, movedTo } = document.querySelector(".view")?.dataset ?? { subject: location.pathname };
    if (movedTo) history.replaceState(null, "", movedTo);
    // The browser looked for the address's #anchor before the view was there.
    const anchor = location.hash && shown !== subject && document.getElementById(location.hash.slice(1));
    if (anchor) anchor.scrollIntoView();
    else if (subject && shown !== subject) scrollTo(0, 0);
    subject = shown;
  });
}
