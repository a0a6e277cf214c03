const { h } = benchlake;

benchlake.ThemeToggle = () =>
  h(
    "button",
    { className: "button quiet square theme-toggle", "aria-label": "Switch theme", title: "Switch theme", onClick: toggleTheme },
    h(benchlake.Icon, { name: "sun" }),
    h(benchlake.Icon, { name: "moon" }),
  );
