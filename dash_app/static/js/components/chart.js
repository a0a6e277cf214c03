// Draws a Plotly figure in the page's theme, once it scrolls into view.
const { h, plotlyUrl, navigate, withQuery, useEvent } = benchlake;

let library;
function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    if (window.Plotly) return resolve();
    const script = document.getElementById("plotly") ??
      document.head.appendChild(Object.assign(document.createElement("script"), { src: plotlyUrl }));
    script.addEventListener("load", resolve);
    script.addEventListener("error", reject);
  });
  return library;
}

/** A copy of a figure with each colour such as "var(--accent)" looked up, since Plotly cannot read CSS variables. */
function themed(figure) {
  const style = getComputedStyle(document.documentElement);
  const tokens = {};
  const lookUp = (_, name) => (tokens[name] ??= style.getPropertyValue(name).trim());
  function copy(value, key) {
    if (typeof value === "string") return /color|family/.test(key) ? value.replace(/^var\((.+)\)$/, lookUp) : value;
    if (Array.isArray(value)) return value.map((item) => copy(item, key));
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item, name)]));
  }
  return copy(figure, "");
}

/** Plotly's "2026-03-01 12:30:45.1" as a time for the address. */
const addressTime = (text) => `${(text + " 00:00:00".slice(text.length - 10)).slice(0, 19).replace(" ", "T")}Z`;

function listen(plot, props) {
  plot.on("plotly_click", ({ points: [point] }) => {
    const { clickKey } = props.current;
    if (!clickKey || !point.customdata) return;
    const query = new URLSearchParams(location.search);
    const paging = Object.fromEntries([...query].filter(([key]) => /(^|\.)page$/.test(key)));
    navigate(withQuery({ ...paging, [clickKey]: point.customdata[0] }));
  });
  plot.on("plotly_relayout", ({ "xaxis.range[0]": since, "xaxis.range[1]": until }) => {
    if (props.current.zoomsTime && since) navigate(withQuery({ since: addressTime(since), until: addressTime(until) }));
  });
}

// One chart a task, so that the first appears at once and clicks are heard in between.
let queue = Promise.resolve();
const enqueue = (draw) => (queue = queue.then(loadPlotly).then(draw).catch(reportError).then(() => new Promise(setTimeout)));

benchlake.Chart = function Chart(props) {
  const { figure, config, height, label } = props;
  const element = React.useRef();
  const latest = React.useRef();
  latest.current = props;
  const [visible, setVisible] = React.useState(false);
  const [width, setWidth] = React.useState(0);
  const [theme, setTheme] = React.useState(document.documentElement.dataset.theme);
  const drawn = React.useRef([]);
  useEvent("themechange", () => setTheme(document.documentElement.dataset.theme));
  useEvent("beforeprint", () => window.Plotly && draw());

  function draw() {
    const plot = element.current;
    const wanted = [latest.current.figure, document.documentElement.dataset.theme, plot?.clientWidth];
    if (!plot || wanted.every((item, index) => item === drawn.current[index])) return undefined;
    const first = !drawn.current.length;
    drawn.current = wanted;
    const { data, layout } = themed(wanted[0]);
    return Plotly.react(plot, data, { ...layout, width: wanted[2], height: latest.current.height }, config).then(() => {
      if (first && element.current) listen(plot, latest);
      plot.dataset.drawn = wanted[1];
    });
  }

  React.useEffect(() => {
    const plot = element.current;
    const scrolling = new IntersectionObserver((entries) => setVisible(entries.at(-1).isIntersecting), { rootMargin: "60px" });
    const resizing = new ResizeObserver(() => setWidth(plot.clientWidth));
    scrolling.observe(plot);
    resizing.observe(plot);
    return () => {
      scrolling.disconnect();
      resizing.disconnect();
      window.Plotly?.purge(plot);
    };
  }, []);
  React.useLayoutEffect(() => void delete element.current.dataset.drawn, [figure]);
  React.useEffect(() => void (visible && enqueue(draw)), [figure, theme, visible, width]);

  return h("div", { className: "chart", role: "figure", "aria-label": label }, h("div", { ref: element, style: { height } }));
};
