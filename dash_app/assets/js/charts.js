// The charts of kit/chart.py: gives each dcc.Graph the theme's colours, and holds it back until it is in sight.
"use strict";
{
  const { callbacks, changedInputs, elementOf, prepare, propsOf, setKeys, setProps } = benchlake;
  const page = document.documentElement;
  // A chart starts to be drawn this many pixels before it scrolls into view.
  const MARGIN = 60;

  /** Each chart's dcc.Graph as the server sent it, by number. */
  const graphs = new Map();
  addEventListener("viewarriving", () => graphs.clear());
  const themedGraph = (number) => {
    const graph = graphs.get(number);
    const props = { ...graph.props, figure: inTheme(forScreen(graph.props.figure)) };
    return { children: [{ ...graph, props }], "data-drawn": page.dataset.theme };
  };

  function isInSight(element) {
    const { top, bottom, width } = element.getBoundingClientRect();
    return width > 0 && bottom > -MARGIN && top < innerHeight + MARGIN;
  }

  prepare.chart = ({ props }) => {
    graphs.set(props.id.number, props.children[0]);
    const element = elementOf(props.id);
    // A view's first chart is nearly always in sight, and need not wait until that is known.
    const isDrawnNow = element ? element.dataset.drawn && isInSight(element) : props.id.number === 0 && window.Plotly;
    Object.assign(props, isDrawnNow ? themedGraph(props.id.number) : { children: [] });
  };

  let plotly;
  function loadPlotly() {
    plotly ??= new Promise((resolve) => {
      const src = document.getElementById("plotly").href;
      // If it fails, dcc.Graph tries its own address.
      document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror: resolve }));
    });
    return plotly;
  }
  if (document.getElementById("plotly").rel === "preload") loadPlotly();

  function draw(element) {
    const id = JSON.parse(element.id);
    const isDue = element.isConnected && element.dataset.drawn !== page.dataset.theme && graphs.has(id.number);
    if (isDue) setProps(id, themedGraph(id.number));
  }

  // One chart a frame, so that the first appears at once and clicks are heard in between.
  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  let queue = Promise.resolve();
  const enqueue = (element) => (queue = queue.then(loadPlotly).then(() => draw(element)).catch(reportError).then(nextFrame));
  const scrolling = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && enqueue(entry.target)),
    { rootMargin: `${MARGIN}px` },
  );
  function watchCharts() {
    scrolling.disconnect();
    document.querySelectorAll(".chart").forEach((element) => scrolling.observe(element));
  }
  addEventListener("answershown", watchCharts);
  addEventListener("themechange", watchCharts);
  addEventListener("phonechange", () => {
    for (const element of document.querySelectorAll(".chart[data-drawn]")) {
      const id = JSON.parse(element.id);
      if (graphs.get(id.number)?.props.figure.layout.meta) setProps(id, themedGraph(id.number));
    }
  });

  /** Plotly's "2026-03-01 12:30:45.1" as a time for the address. */
  const addressTime = (text) => `${(text + " 00:00:00".slice(text.length - 10)).slice(0, 19).replace(" ", "T")}Z`;

  callbacks.onGraph = () => {
    for (const { id, property, value } of changedInputs().filter((input) => input.value)) {
      if (property === "clickData" && id.click_key) {
        const [point] = value.points;
        // Dash passes on no custom data for a cell of a heat map.
        const details = point.customdata ?? propsOf(id).figure.data[point.curveNumber].customdata?.[point.y]?.[point.x];
        if (details) setKeys({ [id.click_key]: details[0] }, { keepsPages: true });
      } else if (id.zooms_time && value["xaxis.range[0]"]) {
        setKeys({ since: addressTime(value["xaxis.range[0]"]), until: addressTime(value["xaxis.range[1]"]) });
      }
    }
  };
}
