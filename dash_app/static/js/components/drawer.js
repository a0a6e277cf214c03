const { h, navigate, useEvent } = benchlake;

benchlake.Drawer = function Drawer({ title, closeHref, wide, children }) {
  const panel = React.useRef();
  React.useEffect(() => panel.current.focus(), []);
  useEvent("keydown", (event) => event.key === "Escape" && navigate(closeHref));
  return h(
    "aside",
    { className: wide ? "drawer wide" : "drawer", role: "dialog", "aria-label": title, tabIndex: -1, ref: panel },
    h("header", null, h("h2", null, title),
      h("a", { className: "button quiet square", href: closeHref, "aria-label": "Close" }, h(benchlake.Icon, { name: "close" }))),
    h("div", { className: "drawer-body" }, children),
  );
};
