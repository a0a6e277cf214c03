// Posts its fields as JSON, then shows the view anew, or the server's reason for refusing.
const { h, navigate } = benchlake;

function fieldsOf(form) {
  const fields = {};
  for (const control of form.elements) {
    const isBlank = control.type === "checkbox" ? !control.checked : !control.value && !control.defaultValue;
    if (control.name && !isBlank) (fields[control.name] ??= []).push(control.value);
  }
  return fields;
}

async function post(url, fields) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(fields) });
    return await response.json();
  } catch {
    return { error: "the server did not confirm this; try again" };
  }
}

benchlake.Form = function Form({ action, submit, id, children }) {
  const [state, setState] = React.useState({});

  async function send(event) {
    event.preventDefault();
    if (state.busy) return;
    const form = event.currentTarget;
    setState({ busy: true });
    const answer = await post(event.nativeEvent.submitter?.getAttribute("formaction") ?? action, fieldsOf(form));
    setState({ error: answer.error, saved: !answer.error });
    if (answer.error) return;
    form.reset();
    navigate(answer.location ?? location.href, { replace: !answer.location });
  }
  // Enter presses a form's first button, so that is the main one; the style sheet puts the buttons last.
  return h(
    "form",
    { id, method: "post", className: "form", "aria-busy": !!state.busy, onSubmit: send, onInput: () => state.saved && setState({}) },
    h("button", { className: "button primary" }, submit),
    ...[children].flat(),
    h("span", { className: "form-outcome muted", role: "status" }, state.saved && "Saved"),
    state.error && h("p", { className: "form-error", role: "alert" }, state.error[0].toUpperCase() + state.error.slice(1)),
  );
};

benchlake.CheckAll = function CheckAll({ name, children }) {
  function toggle(event) {
    const boxes = [...event.currentTarget.form.elements].filter((box) => box.type === "checkbox" && box.name === name);
    const checked = boxes.some((box) => !box.checked);
    for (const box of boxes) box.checked = checked;
  }
  return h("button", { type: "button", className: "button quiet", onClick: toggle }, children);
};
