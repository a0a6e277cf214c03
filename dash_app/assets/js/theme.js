// Sets <html data-theme> before the first paint. The system's theme applies until the user picks the other one.
"use strict";
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");

  function apply() {
    document.documentElement.dataset.theme = localStorage.getItem("benchlake-theme") ?? systemTheme();
    dispatchEvent(new Event("themechange"));
  }

  addEventListener("click", (event) => {
    if (!event.target.closest(".theme-toggle")) return;
    const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    if (next === systemTheme()) localStorage.removeItem("benchlake-theme");
    else localStorage.setItem("benchlake-theme", next);
    apply();
  });
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  apply();

  /** A copy of a figure with each colour such as "var(--accent)" looked up, since Plotly cannot read CSS variables. */
  window.inTheme = (figure) => {
    const style = getComputedStyle(document.documentElement);
    const tokens = {};
    const lookUp = (_, name) => (tokens[name] ??= style.getPropertyValue(name).trim());
    function copy(value, key) {
      if (typeof value === "string") return /color|family/.test(key) ? value.replace(/^var\((.+)\)$/, lookUp) : value;
      if (value === null || typeof value !== "object" || key === "customdata") return value;
      if (Array.isArray(value)) return value.map((item) => copy(item, key));
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item, name)]));
    }
    return copy(figure, "");
  };
}
