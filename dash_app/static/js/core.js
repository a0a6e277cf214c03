// The Dash namespace of our components, and what they share. Each file is bundled in a scope of its own.
const h = React.createElement;
const { root, plotly } = document.currentScript.dataset;

/** Turns a node from dash_app.kit into React elements. Strings stay text: nothing is ever parsed as HTML. */
function render(node) {
  if (node === null || typeof node !== "object") return node;
  return h(benchlake[node.type] ?? node.type, node.props, ...node.children.map(render));
}

/** Shows another view of this site. `replace` is for typing, which should not fill the history. */
function navigate(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new Event("locationchange"));
}

// `param.page` filters on a parameter; any other `NAME.page` is the page of a table.
const isPageKey = (key) => /(^|\.)page$/.test(key) && !/^param\./i.test(key);

/** The current address with some keys replaced; null or [] removes a key. Paging starts again. */
function withQuery(changes) {
  const query = new URLSearchParams(location.search);
  for (const key of [...query.keys()]) if (isPageKey(key)) query.delete(key);
  for (const [key, values] of Object.entries(changes)) {
    query.delete(key);
    for (const value of [values ?? []].flat()) query.append(key, value);
  }
  const text = query.toString().replaceAll("%2C", ",").replaceAll("%3A", ":");
  return location.pathname + (text && `?${text}`);
}

/** Listens to a window event while the component is mounted. */
function useEvent(name, handler) {
  React.useEffect(() => {
    addEventListener(name, handler);
    return () => removeEventListener(name, handler);
  });
}

/** Whether a text has all the words of a search, in any order and case. */
function hasWords(text, search) {
  const lower = text.toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

window.benchlake = { h, root, plotlyUrl: plotly, render, navigate, withQuery, useEvent, hasWords };
