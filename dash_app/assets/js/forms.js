// The forms of kit/form.py: keeps what was typed in them until it is saved, and sends it to submissions.py.
//
// Dash's own `persistence` would drop a draft when someone else has changed the same field.
"use strict";
{
  const { callbacks, changedInputs, elementOf, prepare, propsOf, setProps } = benchlake;
  const CONFLICT = 409;
  const UNAVAILABLE = 503;
  const NO_ANSWER = { status: UNAVAILABLE, error: "the server did not answer" };
  const MESSAGE_MS = 5000;

  /**
   * Each form by its name, with the `outcome` of its last submission and its `fields`. A field has its `value`, the
   * one that its draft started from (`was`), and the one in the newest view (`given`). Ticks are a list.
   */
  const forms = (benchlake.forms = new Map());
  const formNamed = (name) => forms.get(name) ?? forms.set(name, { name, fields: new Map() }).get(name);
  const isTicks = (field) => Array.isArray(field.value);
  const isEdited = (field) => (isTicks(field) ? field.value.length > 0 : field.value !== field.was);
  const typedFields = (form) => [...form.fields.values()].filter((field) => !isTicks(field));
  const statusId = (form) => ({ type: "form-status", form: form.name });
  const formElement = (form) => elementOf(statusId(form))?.closest("form");
  const isSaved = (form) => Boolean(form.outcome?.message);

  const fieldElement = (field) => elementOf(isTicks(field) ? { type: "tick-area", form: field.id.form } : field.id);

  /** Notes a field's value, if it is on the page. */
  function readField(field) {
    const element = fieldElement(field);
    // Mantine tells Dash of a key a moment later, so text is read from the page. A menu's input has no name.
    if (element) field.value = element.name ? element.value : (dash_component_api.getLayout(field.id).props.value ?? "");
  }
  addEventListener("viewarriving", () => forms.forEach((form) => form.fields.forEach(readField)));

  function setField(field, value) {
    field.value = value;
    if (fieldElement(field)) setProps(field.id, { value });
  }

  prepare.field = ({ props }) => {
    const form = formNamed(props.id.form);
    const old = form.fields.get(props.id.name);
    if (old) readField(old);
    const given = props.value;
    const isOffered = (value) => !props.data || props.data.some((option) => option.value === value);
    const hasDraft = old && isEdited(old) && old.value !== given && isOffered(old.value);
    if (hasDraft) props.value = old.value;
    // A draft remembers the value that it started from, until the user has been shown a conflict.
    const wasShown = form.awaitsView && form.outcome?.status === CONFLICT;
    form.fields.set(props.id.name, { id: props.id, given, value: props.value, was: hasDraft && !wasShown ? old.was : given });
  };

  function errorText({ status, error }) {
    const text = status === UNAVAILABLE ? `this may not be saved: ${error}. Nothing that you typed is lost; try again` : error;
    return `${text[0].toUpperCase()}${text.slice(1)}.`;
  }

  function statusOf(form) {
    const isTyped = typedFields(form).some(isEdited);
    const state = (children, name) => ({ children, className: `form-status ${name}${isTyped ? " draft" : ""}` });
    if (isBusy(form)) return state("Saving…", "busy");
    if (form.outcome?.error) return state(errorText(form.outcome), "form-error");
    return state(isTyped ? "Not saved yet" : isSaved(form) ? "Saved" : "", "idle");
  }
  prepare["form-status"] = ({ props }) => Object.assign(props, statusOf(formNamed(props.id.form)));

  function showStatus(form) {
    const shown = propsOf(statusId(form));
    const status = statusOf(form);
    if (shown && (shown.children !== status.children || shown.className !== status.className)) setProps(statusId(form), status);
  }

  callbacks.onField = () => {
    const changed = changedInputs().filter(({ id }) => forms.get(id.form)?.fields.has(id.name));
    // The page's text may still be the old one here, if the value has just been set for it.
    for (const { id, value } of changed) forms.get(id.form).fields.get(id.name).value = value ?? "";
    for (const form of new Set(changed.map(({ id }) => forms.get(id.form)))) {
      if (isSaved(form) && !isBusy(form) && [...form.fields.values()].some(isEdited)) form.outcome = null;
      showStatus(form);
      benchlake.showTicks(form);
    }
  };

  benchlake.on("click", "[data-discards]", (button) => {
    const form = formNamed(button.form.dataset.form);
    for (const field of typedFields(form)) setField(field, (field.was = field.given));
    form.outcome = null;
    button.form.querySelector("button").focus(); // This button is about to be hidden.
    showStatus(form);
  });

  /** The submissions whose outcome has yet to come. Dash would drop the answer to one if a second overtook it. */
  const waiting = [];
  const isBusy = (form) => form.awaitsView || waiting.some((each) => each.form === form);

  function sendFirst() {
    const { action, given, values, was, edits } = waiting[0];
    const fields = { ...given };
    for (const [name, value] of values) {
      if (value.length || was.get(name).length) fields[name] = value;
      if (edits) fields[`was.${name}`] = was.get(name);
    }
    setProps("submission", { data: { action, fields, time: performance.now() } });
  }

  /** Sends what a form holds now. `button` is the data of the pressed button, which may replace the action and values. */
  function submit(form, button) {
    form.fields.forEach(readField);
    const own = formElement(form).dataset;
    const action = button.action ?? own.action;
    const replaced = JSON.parse(button.given ?? "{}");
    const values = [...form.fields].map(([name, field]) => [name, replaced[name] ?? field.value]);
    // A second press during a save counts only if it has something new. Saved ticks are cleared, which is nothing new.
    const isNew = ([name, value]) => [value].flat().some((each) => ![form.lastValues.get(name)].flat().includes(each));
    if (isBusy(form) && action === form.lastAction && !values.some(isNew)) return;
    Object.assign(form, { lastAction: action, lastValues: new Map(values) });
    for (const [name, value] of values) {
      if (name in replaced) setField(form.fields.get(name), value); // After a conflict, the main button saves the same.
    }
    const was = new Map([...form.fields].map(([name, field]) => [name, field.was]));
    waiting.push({ form, action, given: { ...JSON.parse(own.given), ...replaced }, values, was, edits: own.edits });
    showStatus(form);
    if (waiting.length === 1) sendFirst();
  }

  benchlake.on("submit", "[data-form]", (element, event) => {
    event.preventDefault();
    submit(formNamed(element.dataset.form), { ...event.submitter?.dataset });
  });
  benchlake.on("click", "[data-sends]", ({ dataset }, event) => event.detail < 2 && submit(formNamed(dataset.sends), { ...dataset }));
  // After a quick answer, a double click or a held key would press the button that has taken this one's place.
  benchlake.on("click", "[data-form] button", (_, event) => event.detail > 1 && event.preventDefault());
  benchlake.on("keydown", "[data-form] :is(button, input)", (_, event) => event.repeat && event.key === "Enter" && event.preventDefault());

  /** Makes what was saved no longer a draft. What was typed or ticked since stays one. */
  function markSaved(form, values) {
    const later = waiting.filter((each) => each.form === form);
    for (const [name, value] of values) {
      const field = form.fields.get(name);
      if (isTicks(field)) setField(field, field.value.filter((tick) => !value.includes(tick)));
      else field.was = value;
      for (const { was } of later) was.set(name, field.was);
    }
  }

  function notify(message, options) {
    const closeButtonProps = { "aria-label": "Dismiss" };
    const notification = { action: "show", id: `outcome-${performance.now()}`, message, closeButtonProps, ...options };
    setProps("outcome-messages", { sendNotifications: [notification] });
  }

  /** Tells of a failed save whose form, which would say so, is no longer on the page. */
  function tellOfUnseenFailure(form) {
    const advice = `${errorText(form.outcome)} Go back to find what you typed.`;
    if (!formElement(form)) notify(advice, { autoClose: false, className: "outcome-failed" });
  }

  benchlake.showOutcome = (outcome = NO_ANSWER) =>
    // By the next task, Dash has emptied the submission's store.
    setTimeout(() => {
      const { form, values, action } = waiting.shift();
      form.outcome = outcome;
      if (isSaved(form)) {
        markSaved(form, values);
        notify(outcome.message, { autoClose: MESSAGE_MS, withCloseButton: false, className: "outcome-done" });
      } else if (benchlake.isLoading()) form.mayHaveLeft = true;
      else tellOfUnseenFailure(form);
      // Until the next view is there, a second press would save the same again.
      form.awaitsView = isSaved(form) || outcome.status === CONFLICT;
      showStatus(form);
      dispatchEvent(new CustomEvent("formanswered", { detail: { action, outcome } }));
      if (outcome.location && formElement(form) && !benchlake.isLoading()) benchlake.navigate(outcome.location);
      else if (form.awaitsView) benchlake.refresh();
      if (waiting.length) sendFirst();
    });

  function endWaits() {
    for (const form of forms.values()) {
      if (form.mayHaveLeft && form.outcome?.error) tellOfUnseenFailure(form);
      if (isSaved(form) && !formElement(form)) form.outcome = null;
      Object.assign(form, { awaitsView: false, mayHaveLeft: false });
      showStatus(form);
      // The new view may have folded the form away, and its error with it.
      if (form.outcome?.error) formElement(form)?.closest("details")?.setAttribute("open", "");
    }
  }
  addEventListener("viewshown", endWaits);
  addEventListener("viewfailed", endWaits);

  addEventListener("beforeunload", (event) => {
    if (waiting.length || document.querySelector(":is(main, .drawer) .form-status.draft")) event.preventDefault();
  });
}
