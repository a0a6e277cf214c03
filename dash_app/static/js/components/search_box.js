// The search box of the navigation bar: `/` or Ctrl-K, type, arrows, Enter.
const { h, root, navigate, useEvent } = benchlake;
const NOTHING = { text: "", suggestions: [], message: null };

async function suggest(text) {
  if (!text.trim()) return { ...NOTHING, text };
  try {
    const response = await fetch(`${root}/search/suggestions?${new URLSearchParams({ q: text })}`);
    return { text, ...(await response.json()) };
  } catch {
    return { text, suggestions: [], message: "The server did not answer. Try again." };
  }
}

benchlake.SearchBox = function SearchBox() {
  const input = React.useRef();
  const [text, setText] = React.useState("");
  const [focused, setFocused] = React.useState(false);
  const [answer, setAnswer] = React.useState(NOTHING);
  const [active, setActive] = React.useState(0);
  const { suggestions, message } = answer;

  useEvent("keydown", (event) => {
    const typing = event.target.closest?.("input:not([type=checkbox]), textarea, select");
    const command = event.ctrlKey || event.metaKey;
    if (command ? event.key?.toLowerCase() !== "k" : event.key !== "/" || typing) return;
    event.preventDefault();
    input.current.focus();
    input.current.select();
  });
  React.useEffect(() => {
    let current = true;
    const show = (found) => current && (setAnswer(found), setActive(0));
    const timer = setTimeout(() => suggest(text).then(show), 60);
    return () => ((current = false), clearTimeout(timer));
  }, [text]);
  React.useEffect(() => void document.getElementById(`suggestion-${active}`)?.scrollIntoView({ block: "nearest" }), [active]);

  function close() {
    setText("");
    input.current.blur();
  }
  async function open(wantsList) {
    // Enter may come before the answer to the last letter.
    const chosen = wantsList ? null : answer.text === text ? suggestions[active] : (await suggest(text)).suggestions[0];
    close();
    navigate(chosen?.href ?? `${root}/search${text.trim() && `?${new URLSearchParams({ q: text })}`}`);
  }
  function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.nativeEvent.isComposing) return;
    if (step && suggestions.length) setActive((active + step + suggestions.length) % suggestions.length);
    else if (event.key === "Enter") open(event.shiftKey);
    else if (event.key === "Escape") (event.stopPropagation(), close());
    else return;
    event.preventDefault();
  }

  const option = ({ type, title, detail, href }, index) =>
    h("a", { key: index, id: `suggestion-${index}`, href, role: "option", tabIndex: -1, "aria-selected": index === active,
      onMouseMove: () => setActive(index), onClick: close },
      h("span", { className: "badge" }, type), h("b", null, title), h("span", { className: "muted" }, detail));
  return h(
    "div",
    { className: "search-box", role: "search" },
    h(benchlake.Icon, { name: "search" }),
    h("input", {
      ref: input, value: text, className: "input", placeholder: "Search", role: "combobox", spellCheck: false,
      autoComplete: "off", "aria-label": "Search", "aria-keyshortcuts": "/ Control+K", "aria-expanded": focused,
      "aria-controls": "suggestions", "aria-activedescendant": focused && suggestions.length ? `suggestion-${active}` : null,
      onChange: (event) => setText(event.target.value), onKeyDown,
      onFocus: () => setFocused(true), onBlur: () => setFocused(false),
    }),
    h("kbd", { "aria-hidden": true }, "/"),
    focused && h("div", { className: "suggestions", onMouseDown: (event) => event.preventDefault() },
      h("div", { id: "suggestions", role: "listbox", "aria-label": "Suggestions" }, suggestions.map(option)),
      h("p", { role: "status" }, message ?? (suggestions.length
        ? "↑ ↓ choose · Enter opens · Shift-Enter lists every match"
        : "Find a test, testbed, job, build, version, commit or alert. Tags take and, or, not."))),
  );
};
