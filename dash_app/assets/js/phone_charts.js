// On a phone, names beside a chart's rows would leave no room for the plot, so each stands above its row.
// Such a figure has `named_rows` of kit/chart.py in its layout, and panels.css makes it taller. Reports use this too.
"use strict";
{
  // A row's marks reach this far from its middle, on an axis where rows lie 1 apart.
  const MARKS_REACH = 0.35;
  const phone = matchMedia("screen and (max-width: 600px)");
  phone.addEventListener("change", () => dispatchEvent(new Event("phonechange")));

  /** The figure as it is to be drawn on this screen. */
  window.forScreen = (figure) => {
    const { meta, yaxis } = figure.layout;
    if (!phone.matches || !meta?.rows) return figure;
    const up = Math.sign(yaxis.range[1] - yaxis.range[0]);
    const last = meta.rows.length - 1;
    const style = { x: 0, xref: "paper", xanchor: "left", yanchor: "bottom", align: "left", showarrow: false, borderpad: 0 };
    const annotations = meta.rows.map((text, row) => ({ ...style, text, y: row + up * MARKS_REACH, font: { size: 10 } }));
    const rowsAxis = {
      ...yaxis,
      showticklabels: false,
      gridcolor: "var(--border-strong)",
      tickvals: meta.rows.map((_, row) => row - up * MARKS_REACH), // The grid's lines part the rows.
      range: up > 0 ? [-MARKS_REACH, last + 1 - MARKS_REACH] : [last + MARKS_REACH, MARKS_REACH - 1],
    };
    return { ...figure, layout: { ...figure.layout, annotations, yaxis: rowsAxis, margin: { l: 4, r: 12, t: 4, b: 42 } } };
  };
}
