// The menus and chips of kit/filter_bar.py.
"use strict";
{
  const { callbacks, changedInputs, elementOf, prepare, propsOf, setKeys, setProps } = benchlake;
  const menuId = (key) => ({ type: "filter", key });
  const facetId = (key) => ({ type: "facet", key });
  const CLOSING_DELAY_MS = 100;
  /** Each key's dmc.MultiSelect as the server sent it. */
  const menus = new Map();
  /** The groups of each key that has changed since the view was drawn, so that quick clicks add up. */
  const edited = new Map();

  const drawnGroups = (element) => JSON.parse(element.closest("[data-groups]").dataset.groups);
  const groupsOf = (element, key) => edited.get(key) ?? drawnGroups(element)[key];
  const offeredFor = (key) => new Set(menus.get(key)?.props.data.map((option) => option.value));

  /** Sets each key's groups in the address and in its menu. */
  function choose(groupsByKey) {
    const texts = {};
    for (const [key, groups] of Object.entries(groupsByKey)) {
      edited.set(key, groups);
      texts[key] = groups.map((group) => group.join(",")).filter(Boolean);
      const offered = offeredFor(key);
      if (elementOf(menuId(key))) setProps(menuId(key), { value: groups.flat().filter((value) => offered.has(value)) });
    }
    setKeys(texts);
  }

  const without = (groups, values) =>
    groups.map((group) => group.filter((value) => !values.includes(value))).filter((group) => group.length);

  /** A comma means "either". So a value joins the last group, unless the server would read that text otherwise. */
  function withValue(groups, value, offered) {
    const joined = [...(groups.at(-1) ?? []), value];
    const canJoin = groups.length && !joined.some((each) => /[, ]/.test(each)) && !offered.has(joined.join(","));
    return canJoin ? [...groups.slice(0, -1), joined] : [...groups, [value]];
  }

  /** What a menu's ticks add to the chosen values, and take from them. */
  function changeOf(key, ticked) {
    const chosen = groupsOf(elementOf(facetId(key)), key).flat();
    const offered = offeredFor(key);
    const removed = chosen.filter((value) => offered.has(value) && !ticked.includes(value));
    return { key, removed, added: ticked.filter((value) => !chosen.includes(value)) };
  }
  function apply({ key, added, removed }) {
    if (!(added.length || removed.length) || !elementOf(facetId(key))) return;
    const others = without(groupsOf(elementOf(facetId(key)), key), [...removed, ...added]);
    choose({ [key]: added.reduce((all, value) => withValue(all, value, offeredFor(key)), others) });
  }
  callbacks.onFilter = () => changedInputs().forEach(({ id, value }) => elementOf(id) && apply(changeOf(id.key, value)));

  // Mantine tells Dash of a tick a moment later, and a view that came in between would undo it.
  addEventListener("viewarriving", () => {
    const facet = document.activeElement.closest(".facet:has(input)");
    const ticked = facet && [...facet.querySelectorAll(".mantine-Pill-label")].map((pill) => pill.textContent);
    const change = facet && changeOf(facet.dataset.key, ticked);
    edited.clear();
    if (change) addEventListener("viewshown", () => apply(change), { once: true });
  });

  benchlake.on("click", "[data-filter]", (chip) => {
    const { filter: key, value } = chip.dataset;
    choose({ [key]: without(groupsOf(chip, key), [value]) });
  });
  benchlake.on("click", "[data-clears]", (button) =>
    choose(Object.fromEntries(Object.keys(drawnGroups(button)).map((key) => [key, []]))));

  // Words that are being typed in a menu stay when the answer to its last tick comes.
  prepare.filter = ({ props }) => (props.searchValue = elementOf(props.id)?.value ?? "");

  // Drawing all the closed menus would take as long as the rest of a view, so only the open one is on the page.
  prepare.facet = ({ props }) => {
    const [button, menu] = props.children;
    menus.set(props.id.key, menu);
    if (!elementOf(menu.props.id)) props.children = [button];
  };
  const showInFacet = (key, ...menu) => setProps(facetId(key), { children: [propsOf(facetId(key)).children[0], ...menu] });

  benchlake.on("click", ".facet > button", (button) => {
    const { key } = button.parentElement.dataset;
    const menu = menus.get(key);
    const value = groupsOf(button, key).flat().filter((each) => offeredFor(key).has(each));
    showInFacet(key, { ...menu, props: { ...menu.props, value, searchValue: "", autoFocus: true } });
  });
  benchlake.on("focusout", ".facet input", (input) => {
    const { key } = input.closest(".facet").dataset;
    // Mantine tells Dash of the last tick in a task of its own, which must run first.
    setTimeout(() => input.isConnected && document.activeElement !== input && showInFacet(key), CLOSING_DELAY_MS);
  });
  benchlake.on("keydown", ".facet input", (input, event) => {
    if (event.key === "Escape") input.closest(".facet").querySelector("button").focus();
  });

  dashMantineFunctions.optionsWithWords = ({ options, search, limit }) => {
    const words = search.toLowerCase().split(/\s+/);
    return options.filter(({ label }) => words.every((word) => label.toLowerCase().includes(word))).slice(0, limit);
  };
  dashMantineFunctions.filterOption = ({ option, checked }, { counted }) => {
    const part = (className, text, title) => React.createElement("span", { key: className, className, title }, text);
    return [
      part(checked ? "tick ticked" : "tick"),
      part(option.count ? "value" : "value none", option.label),
      part("count", option.count.toLocaleString("en"), `Matching ${counted}`),
    ];
  };
}
