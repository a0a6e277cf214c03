const { h } = benchlake;

// Strokes on a 16 x 16 grid.
const PATHS = {
  alert: "M8 2.2 14.3 13.3H1.7ZM8 6.5v3M8 11.4v.1",
  check: "m3.5 8.5 3 3 6-7",
  close: "m4 4 8 8M12 4l-8 8",
  down: "m4.5 6.5 3.5 3.5 3.5-3.5",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  external: "M6.5 3.5h-3v9h9v-3M9.5 2.5h4v4M13.5 2.5l-6 6",
  inbox: "M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.7h3l1-1.7H14",
  left: "M9.5 4.5 6 8l3.5 3.5",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7Z",
  right: "M6.5 4.5 10 8l-3.5 3.5",
  search: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9ZM10.3 10.3l3.2 3.2",
  sun: "M8 10.7a2.7 2.7 0 1 0 0-5.4 2.7 2.7 0 0 0 0 5.4ZM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1" +
    "M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  up: "M4.5 9.5 8 6l3.5 3.5",
};

benchlake.Icon = ({ name }) =>
  h("svg", { className: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
