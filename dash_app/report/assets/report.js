// Draws the dashboard's figures in the places that a report's page keeps for them, as they scroll into view.
"use strict";
{
  const page = document.documentElement;
  const { charts, texts } = JSON.parse(document.getElementById("charts").textContent);
  for (const trace of charts.flatMap((chart) => chart.data)) {
    if (!trace.hovers) continue;
    trace.customdata = trace.hovers.map((numbers) => ["", ...numbers.map((number) => texts[number])]);
    delete trace.hovers;
  }
  const places = [...document.querySelectorAll("[data-chart]")];

  /** Draws a place's figure, unless it is there in this theme and width. */
  function draw(place) {
    if (place.dataset.drawn === page.dataset.theme && place.layout.width === place.clientWidth) return;
    const { data, layout, config } = inTheme(forScreen(charts[place.dataset.chart]));
    Plotly.react(place, data, { ...layout, width: place.clientWidth, height: place.clientHeight }, config);
    place.dataset.drawn = page.dataset.theme;
  }

  const inSight = new IntersectionObserver(
    // One chart a task, so that the first appears at once.
    (entries) => entries.forEach((entry) => entry.isIntersecting && setTimeout(draw, 0, entry.target)),
    { rootMargin: "60px" },
  );
  function drawThoseInSight() {
    inSight.disconnect();
    places.forEach((place) => inSight.observe(place));
  }

  // Paper is light and has one width.
  let screenTheme;
  addEventListener("beforeprint", () => {
    screenTheme ??= page.dataset.theme;
    page.dataset.theme = "light";
    page.classList.add("on-paper");
    places.forEach(draw);
  });
  addEventListener("afterprint", () => {
    page.dataset.theme = screenTheme;
    screenTheme = undefined;
    page.classList.remove("on-paper");
    drawThoseInSight();
  });
  addEventListener("themechange", drawThoseInSight);
  addEventListener("resize", drawThoseInSight);
  drawThoseInSight();
}
