// Sets <html data-theme> before the first paint. The system's theme applies until the user picks the other one.
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem("benchlake-theme") ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

window.toggleTheme = () => {
  const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem("benchlake-theme");
  else localStorage.setItem("benchlake-theme", next);
  apply();
};

system.addEventListener("change", apply);
addEventListener("storage", apply);
apply();
