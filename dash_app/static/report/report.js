// Puts the dashboard's own charts and icons into the places that a report page keeps for them.
const { h, render } = benchlake;
const page = document.documentElement;
const { parts, texts } = JSON.parse(document.getElementById("parts").textContent);
for (const trace of parts.flatMap((part) => part.props.figure?.data ?? [])) {
  if (!trace.hovers) continue;
  trace.customdata = trace.hovers.map((numbers) => ["", ...numbers.map((number) => texts[number])]);
  delete trace.hovers;
}
const places = [...document.querySelectorAll("[data-part]")];
const root = ReactDOM.createRoot(document.createElement("div"));

let mounts = 0;
function mount() {
  const portals = places.map((place) => ReactDOM.createPortal(render(parts[place.dataset.part]), place));
  root.render(h(React.Fragment, { key: mounts++ }, ...portals));
}

// Paper is light and has one width. This listener is the first, so each chart's own then draws it to fit.
let screenTheme;
addEventListener("beforeprint", () => {
  screenTheme ??= page.dataset.theme;
  page.dataset.theme = "light";
  page.classList.add("on-paper");
});
addEventListener("afterprint", () => {
  page.dataset.theme = screenTheme;
  screenTheme = undefined;
  page.classList.remove("on-paper");
  mount();
});
mount();
