// The forms of kit/form.py: keeps what was typed in them until it is saved, and sends it to submissions.py.
//
// Dash's own `persistence` would drop a draft when someone else has changed the same field.
"use strict";
{
  const { callbacks, changedInputs, elementOf, prepare, propsOf, setProps } = benchlake;

  /** By a form's name: its `fields`, each with the value that it `was` given and the one that it has, and its state. */
  const forms = new Map();
  const formNamed = (name) => forms.get(name) ?? forms.set(name, { name, fields: new Map() }).get(name);
  const isEdited = (field) => JSON.stringify(field.value) !== JSON.stringify(field.was);
  const statusId = (form) => ({ type: "form-status", form: form.name });

  /** Notes the values of a form's fields that are on the page. */
  function readFields(form) {
    for (const field of form.fields.values()) {
      const element = elementOf(field.id);
      // Mantine tells Dash of a key a moment later, so text is read from the page. A menu's input has no name.
      if (element) field.value = element.name ? element.value : (propsOf(field.id).value ?? "");
    }
  }
  addEventListener("viewarriving", () => forms.forEach(readFields));

  prepare.field = ({ props }) => {
    const form = formNamed(props.id.form);
    readFields(form);
    const field = form.fields.get(props.id.name);
    const given = props.value;
    if (field && isEdited(field)) props.value = field.value;
    // A draft remembers the value that it started from, until the user has been shown a conflict.
    if (!field || !isEdited(field) || form.hasConflict) {
      form.fields.set(props.id.name, { id: props.id, was: given, value: props.value });
    }
  };

  function statusOf(form) {
    const fields = [...form.fields.values()];
    const ticks = fields.flatMap((field) => (Array.isArray(field.value) ? field.value : []));
    const isTyped = fields.some((field) => !Array.isArray(field.value) && isEdited(field));
    const state = (children, name) => ({ children, className: `form-status ${name}` });
    if (form.isBusy) return state("Saving…", "busy");
    if (form.error) return state(form.error[0].toUpperCase() + form.error.slice(1), "form-error");
    if (ticks.length && !form.isSaved) return state(`${ticks.length.toLocaleString("en")} selected`, "selected");
    return isTyped ? state("Not saved yet", "draft") : state(form.isSaved ? "Saved" : "", "saved");
  }
  const showStatus = (form) => elementOf(statusId(form)) && setProps(statusId(form), statusOf(form));
  prepare["form-status"] = ({ props }) => Object.assign(props, statusOf(formNamed(props.id.form)));

  callbacks.onField = () => {
    for (const form of new Set(changedInputs().map(({ id }) => formNamed(id.form)))) {
      readFields(form);
      if ([...form.fields.values()].some(isEdited)) form.isSaved = false;
      if (propsOf(statusId(form))?.children !== statusOf(form).children) showStatus(form);
    }
  };

  /** The submissions whose outcome has yet to come. Dash would drop the answer to one if a second overtook it. */
  const waiting = [];
  const sendFirst = () => setProps("submission", { data: { ...waiting[0].request, time: performance.now() } });

  benchlake.on("submit", "[data-form]", (element, event) => {
    event.preventDefault();
    const form = formNamed(element.dataset.form);
    if (form.isBusy) return;
    readFields(form);
    const button = event.submitter?.dataset ?? {};
    const fields = JSON.parse(element.dataset.given);
    const sent = new Map();
    for (const [name, { value, was }] of form.fields) {
      sent.set(name, value);
      if (value.length || was.length) fields[name] = value;
      if (!Array.isArray(was)) fields[`was.${name}`] = was;
    }
    Object.assign(fields, JSON.parse(button.given ?? "{}"));
    Object.assign(form, { isBusy: true, hasConflict: false });
    showStatus(form);
    waiting.push({ form, sent, request: { action: button.action ?? element.dataset.action, fields } });
    if (waiting.length === 1) sendFirst();
  });

  const CONFLICT = 409;
  benchlake.showOutcome = (outcome = { error: "the server did not confirm this; try again" }) => {
    const { form, sent } = waiting.shift();
    Object.assign(form, { error: outcome.error, isSaved: !outcome.error, hasConflict: outcome.status === CONFLICT });
    // A field that still has what was saved takes the next view's value. One that was typed in since stays a draft.
    if (form.isSaved) sent.forEach((value, name) => (form.fields.get(name).was = value));
    const needsView = form.isSaved || form.hasConflict;
    // Until that view is there, a second press would save the same again.
    form.awaitsView = needsView;
    form.isBusy = needsView;
    setTimeout(() => {
      if (outcome.location) benchlake.navigate(outcome.location);
      else if (needsView) benchlake.refresh();
      else if (elementOf(statusId(form))) showStatus(form);
      else alert(`Your change was not saved: ${form.error}. Go back to find what you typed.`);
      if (waiting.length) sendFirst();
    });
  };

  function endWaits() {
    for (const form of [...forms.values()].filter((each) => each.awaitsView)) {
      Object.assign(form, { awaitsView: false, isBusy: false, hasConflict: false });
      showStatus(form);
    }
  }
  addEventListener("viewshown", endWaits);
  addEventListener("viewfailed", endWaits);

  benchlake.on("click", "[data-ticks]", (button) => {
    const { fields } = formNamed(button.form.dataset.form);
    const { id } = [...fields.values()].find((field) => Array.isArray(field.was));
    const inSight = [...elementOf(id).querySelectorAll("input[type=checkbox]")].map((box) => box.value);
    setProps(id, { value: button.dataset.ticks === "all" ? [...new Set([...propsOf(id).value, ...inSight])] : [] });
  });

  addEventListener("beforeunload", (event) => {
    if (document.querySelector(".form-status.draft")) event.preventDefault();
  });
}
