// The callbacks of the fields and drawers that each stand for a key of the address: kit/address_controls.py.
"use strict";
{
  const { callbacks, changedInputs, elementOf, prepare, propsOf, setKeys } = benchlake;
  const nameOf = (id) => dash_component_api.stringifyId(id);
  /** For each control, the value that the address is known to have. Dash also reports those that a new view sets. */
  const known = new Map();
  /** The field that is being typed in, which an answer to earlier keys must not overwrite. */
  let typedIn = null;
  let hasSent = false;

  function send(id, value) {
    if (value === known.get(nameOf(id))) return;
    known.set(nameOf(id), value);
    const isTyped = typedIn === elementOf(id);
    setKeys({ [id.key]: value || elementOf(id)?.dataset.whenCleared || null }, { replace: isTyped && hasSent });
    hasSent = isTyped;
  }

  benchlake.on("input", ".query-input input, .date-input input", (input) => {
    hasSent &&= typedIn === input;
    typedIn = input;
    if (input.closest(".date-input") && isWholeDate(input.value)) send(JSON.parse(input.id), input.value);
  });
  // A click that follows must not overtake the last keys.
  benchlake.on("focusout", ".query-input input", (input) => typedIn === input && input.isConnected && send(JSON.parse(input.id), input.value));
  addEventListener("popstate", (event) => event.isTrusted && (typedIn = null)); // Back or Forward
  benchlake.on("click", "a[href]", () => (typedIn = null));

  function keepTyping({ props }, typedValue) {
    const isTyping = typedIn && typedIn === elementOf(props.id) && typedIn === document.activeElement;
    if (isTyping) props.value = typedValue;
    else known.set(nameOf(props.id), props.value ?? "");
  }
  prepare["address-text"] = prepare["address-date"] = (node) => keepTyping(node, propsOf(node.props.id)?.value);
  prepare["address-select"] = ({ props }) => known.set(nameOf(props.id), props.value);

  callbacks.onText = () => changedInputs().forEach(({ id, value }) => send(id, value ?? ""));
  callbacks.onSelect = () => changedInputs().forEach(({ id, value }) => value && send(id, value));

  // Mantine reads a date out of any half-typed text, so what counts is the text: when it is whole, or is left.
  const isWholeDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text);
  callbacks.onDate = () => {
    for (const { id, property, value } of changedInputs()) {
      const input = elementOf(id);
      const isLeft = property !== "value" && value && typedIn === input;
      const isPicked = property === "value" && value && value === input?.value;
      if (isLeft || isPicked) send(id, input.value.trim());
    }
  };

  callbacks.onDrawer = () => {
    for (const { id } of changedInputs().filter(({ value }) => value === false)) {
      setKeys(Object.fromEntries(id.key.split(",").map((key) => [key, null])), { keepsPages: true });
    }
  };
}
