// The `tick_buttons` of kit/form.py. Ticks outlast paging and filtering, so it names those that are out of sight.
"use strict";
{
  const { elementOf, forms, propsOf, setProps } = benchlake;
  // More would push the form's buttons off the screen.
  const MOST_NAMED = 12;

  const html = (type, props) => ({ namespace: "dash_html_components", type, props });
  const groupId = (formName) => ({ type: "field", form: formName, name: "ticked" });
  const areaOf = ({ form }) => elementOf({ type: "tick-area", form });
  const ticksOf = (id) => dash_component_api.getLayout(id).props.value;
  const valuesInSight = (id) => [...areaOf(id).querySelectorAll("input[type=checkbox]")].map((box) => box.value);

  function chip(value) {
    const children = [value, html("Span", { className: "icon icon-close" })];
    return html("Button", { children, type: "button", className: "chip", "aria-label": `Untick ${value}`, "data-unticks": value });
  }

  benchlake.showTicks = ({ name }) => {
    const id = groupId(name);
    const summaryId = { type: "form-ticks", form: name };
    if (!areaOf(id) || !elementOf(summaryId)) return;
    const ticks = ticksOf(id);
    const inSight = valuesInSight(id);
    const hidden = ticks.filter((value) => !inSight.includes(value));
    const count = `${ticks.length} selected${hidden.length ? `, ${hidden.length} not in the rows above:` : ""}`;
    const rest = hidden.length > MOST_NAMED ? `and ${hidden.length - MOST_NAMED} more` : null;
    const children = ticks.length ? [html("B", { children: count }), ...hidden.slice(0, MOST_NAMED).map(chip), rest] : undefined;
    if (JSON.stringify(children) === JSON.stringify(propsOf(summaryId).children ?? undefined)) return;
    setProps(summaryId, { children: children ?? null, className: children ? "has-ticks" : "" });
  };
  addEventListener("viewshown", () => forms.forEach(benchlake.showTicks));

  benchlake.on("click", "[data-ticks], [data-unticks]", ({ form, dataset }) => {
    const id = groupId(form.dataset.form);
    const ticks = ticksOf(id);
    if (dataset.unticks) setProps(id, { value: ticks.filter((value) => value !== dataset.unticks) });
    else setProps(id, { value: dataset.ticks === "all" ? [...new Set([...ticks, ...valuesInSight(id)])] : [] });
  });
}
