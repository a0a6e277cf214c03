// The only component that Dash's renderer sees. It reports the address as `href`, and draws the `view` that the
// server answers with as plain React elements, which is far quicker than one Dash component for each.
const { h, root, render, navigate, useEvent } = benchlake;
const here = () => location.pathname.slice(root.length) + location.search;
// CSIT-Dash keeps its selection in the fragment, which the server has not seen. It begins with zlib's header in base64.
const permalink = () => (/^#e[AFJN]/.test(location.hash) ? location.hash.slice(1) : "");
const firstView = JSON.parse(document.getElementById("first-view").textContent);

function followLink(event) {
  const link = event.target.closest("a[href]");
  const modified = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || modified || event.defaultPrevented || link.target || link.hasAttribute("download")) return;
  if (link.origin !== location.origin || link.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  navigate(link.href);
}

benchlake.Shell = function Shell({ view = firstView, setProps, componentPath }) {
  const [asked, setAsked] = React.useState(0);
  const loading = dash_component_api.useDashContext().useLoading({ rawPath: componentPath });
  const [failed, setFailed] = React.useState(false);
  const wasLoading = React.useRef(false);

  function ask() {
    setFailed(false);
    setAsked(asked + 1);
    setProps({ address: { href: here(), permalink: permalink(), serial: asked + 1 } });
  }
  useEvent("locationchange", ask);
  useEvent("popstate", ask);
  useEvent("click", followLink);
  React.useEffect(() => void (permalink() && ask()), []);

  const unresolved = !view.serial && Boolean(permalink());
  const stale = unresolved || (view.serial ?? 0) !== asked;
  // Not an effect: the view's controls read the address while they are drawn.
  React.useMemo(() => view.moved && !stale && history.replaceState(null, "", view.moved), [view.serial]);
  React.useEffect(() => {
    // A call that ends without its view means that the server is away.
    const ended = wasLoading.current && !loading;
    wasLoading.current = loading;
    if (!ended || !stale) return undefined;
    const timer = setTimeout(() => setFailed(true), 300);
    return () => clearTimeout(timer);
  }, [loading, stale, asked]);
  React.useEffect(() => void (document.title = view.title), [view.title]);
  React.useLayoutEffect(() => void (asked && scrollTo(0, 0)), [view.subject]);

  return h(
    "div",
    { className: "shell", "aria-busy": stale && !failed },
    h("div", { className: "progress" }),
    !unresolved && render(view.content),
    failed && h("div", { className: "toast", role: "alert" }, "The server did not answer.",
      h("button", { className: "button", onClick: ask }, "Try again")),
  );
};
