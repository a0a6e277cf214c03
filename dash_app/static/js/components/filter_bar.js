// One searchable menu per dimension, and a chip for each chosen value. What is chosen is read from the address, not
// from the last answer, so that quick clicks add up.
const { h, navigate, withQuery, useEvent, hasWords } = benchlake;
const MOST_SHOWN = 150;
const MENUS_IN_A_ROW = 10;

const same = (a, b) => a.toLowerCase() === b.toLowerCase();

// A comma in a filter means "either", unless the whole text is a stored name, such as `sort[1,2]`.
const namesWithCommas = new Set();
const isOneName = (text) => namesWithCommas.has(text.toLowerCase());
// An address may spell a parameter's name in any letter case.
const pairsInAddress = () => [...new URLSearchParams(location.search)];
const pairsFor = (key) => pairsInAddress().filter(([name]) => same(name, key));
const removing = (keys) => Object.fromEntries(keys.flatMap(pairsFor).map(([name]) => [name, null]));
const groupsFor = (key) =>
  pairsFor(key).map(([, text]) =>
    isOneName(text) ? [text] : text.split(",").map((piece) => piece.trim()).filter(Boolean));
const chosenFor = (key) => groupsFor(key).flat();

/** Repeats of a key stay apart, because for hosts and tags they mean "all of these". */
function toggle(key, value) {
  const groups = groupsFor(key).map((group) => group.filter((item) => !same(item, value)));
  if (groups.flat().length === chosenFor(key).length) {
    const last = groups.at(-1);
    if (last && ![value, ...last, [...last, value].join(",")].some(isOneName)) last.push(value);
    else groups.push([value]);
  }
  navigate(withQuery({ ...removing([key]), [key]: groups.map((group) => group.join(",")).filter(Boolean) }));
}

function Menu({ facet, counted, close, leftwards }) {
  const [search, setSearch] = React.useState("");
  const [cursor, setCursor] = React.useState(0);
  const [chosenAtFirst] = React.useState(() => chosenFor(facet.key));
  const list = React.useRef();
  const chosen = chosenFor(facet.key);
  const isIn = (values, value) => values.some((item) => same(item, value));
  const found = facet.options.filter(([value]) => hasWords(value, search));
  // In a long list the chosen values lead, but nothing moves under the pointer.
  if (facet.options.length > 10) found.sort(([a], [b]) => isIn(chosenAtFirst, b) - isIn(chosenAtFirst, a));
  const shown = found.slice(0, MOST_SHOWN);

  function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && shown.length) {
      const next = (cursor + step + shown.length) % shown.length;
      setCursor(next);
      list.current.children[next].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && shown[cursor]) toggle(facet.key, shown[cursor][0]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  const option = ([value, count], index) =>
    h(
      "div",
      {
        key: value, id: `option-${index}`, role: "option", "aria-selected": isIn(chosen, value),
        className: `${index === cursor ? "cursor" : ""} ${count ? "" : "none"}`,
        onMouseMove: () => setCursor(index),
        onMouseDown: (event) => event.preventDefault(),
        onClick: () => toggle(facet.key, value),
      },
      h(benchlake.Icon, { name: "check" }),
      h("span", { className: "value" }, value),
      h("span", { className: "count" }, count.toLocaleString("en")),
    );
  const more = found.length - shown.length;
  return h(
    "div",
    { className: leftwards ? "menu leftwards" : "menu", onKeyDown },
    h("label", { className: "menu-search" }, h(benchlake.Icon, { name: "search" }),
      h("input", {
        autoFocus: true, placeholder: "Search", "aria-label": `Search ${facet.label}`, value: search,
        "aria-activedescendant": `option-${cursor}`,
        onChange: (event) => (setSearch(event.target.value), setCursor(0)),
      })),
    h("div", { role: "listbox", "aria-multiselectable": true, ref: list }, shown.map(option)),
    h("footer", null, !found.length ? "Nothing matches" : more ? `Type to narrow down ${more} more` : `Counts show matching ${counted}`),
  );
}

function Facet({ facet, counted }) {
  const [open, setOpen] = React.useState(false);
  const element = React.useRef();
  const button = React.useRef();
  const leave = (event) => open && !element.current.contains(event.target) && setOpen(false);
  useEvent("pointerdown", leave);
  useEvent("focusin", leave);
  const chosen = chosenFor(facet.key).length;
  const available = facet.options.filter(([, count]) => count).length;
  return h(
    "div",
    { className: "facet", ref: element, "data-key": facet.key },
    h(
      "button",
      { className: chosen ? "button active" : "button", ref: button, "aria-haspopup": "listbox", "aria-expanded": open, onClick: () => setOpen(!open) },
      facet.label,
      h("span", { className: "count" }, chosen ? `${chosen}/${available}` : available),
      h(benchlake.Icon, { name: "down" }),
    ),
    open && h(Menu, {
      facet, counted,
      leftwards: element.current.getBoundingClientRect().left > innerWidth / 2,
      close: () => (setOpen(false), button.current.focus()),
    }),
  );
}

benchlake.FilterBar = function FilterBar({ facets, labels, counted, parameterPrefix, children }) {
  const [, refresh] = React.useReducer((count) => count + 1, 0);
  const [expanded, setExpanded] = React.useState(false);
  useEvent("locationchange", refresh);
  useEvent("popstate", refresh);
  for (const [value] of facets.flatMap((facet) => facet.options)) {
    if (value.includes(",")) namesWithCommas.add(value.toLowerCase());
  }
  const parameters = pairsInAddress().map(([key]) => key).filter((key) => key.toLowerCase().startsWith(parameterPrefix));
  const allLabels = { ...labels };
  for (const key of parameters) allLabels[key.toLowerCase()] = key.slice(parameterPrefix.length);
  const chips = Object.entries(allLabels).flatMap(([key, label]) =>
    [...new Set(chosenFor(key))].map((value) =>
      h("button", { key: `${key}=${value}`, className: "chip", title: "Remove this filter", onClick: () => toggle(key, value) },
        h("span", { className: "muted" }, label), value, h(benchlake.Icon, { name: "close" }))));
  const shown = facets.filter((facet, index) => expanded || index < MENUS_IN_A_ROW || chosenFor(facet.key).length);
  const more = shown.length < facets.length &&
    h("button", { className: "button quiet", onClick: () => setExpanded(true) }, `${facets.length - shown.length} more`);
  const clear = () => navigate(withQuery(removing(Object.keys(allLabels))));
  return h(
    "div",
    { className: "filter-bar", role: "search" },
    h("div", { className: "row" }, shown.map((facet) => h(Facet, { key: facet.key, facet, counted })), more, children),
    chips.length > 0 && h("div", { className: "row" }, chips, h("button", { className: "chip clear", onClick: clear }, "Clear all")),
  );
};
