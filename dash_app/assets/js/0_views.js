// What the other scripts share, and the hooks of Dash's renderer. Dash loads assets in the order of their names.
//
// A new view replaces every property of the old one. So before Dash draws it, each component whose id has a `type`
// passes through `benchlake.prepare[type]`, which can put back what the user has typed meanwhile.
"use strict";
{
  const page = document.documentElement;
  const benchlake = (window.benchlake = { prepare: {} });
  // The clientside callbacks, which dashboard.py connects.
  (window.dash_clientside ??= {}).benchlake = benchlake.callbacks = {};
  window.dashMantineFunctions ??= {};

  benchlake.elementOf = (id) => document.getElementById(dash_component_api.stringifyId(id));
  benchlake.propsOf = (id) => (benchlake.elementOf(id) ? dash_component_api.getLayout(id)?.props : undefined);
  benchlake.setProps = (id, props) => dash_clientside.set_props(id, props);

  /** The inputs that set off the running clientside callback, each with its id, property and value. */
  benchlake.changedInputs = () => {
    const { inputs_list: inputs, triggered } = dash_clientside.callback_context;
    const names = new Set(triggered.map((each) => each.prop_id));
    return inputs.flat().filter(({ id, property }) => names.has(`${dash_component_api.stringifyId(id)}.${property}`));
  };

  /** Calls `handler` with the element, when an event comes from within one that matches the selector. */
  benchlake.on = (type, selector, handler) =>
    addEventListener(type, (event) => {
      const element = event.target.closest?.(selector);
      if (element) handler(element, event);
    });

  /** True while a newer view is on the way. */
  benchlake.isLoading = () => page.dataset.view === "loading";

  let revision = 0;
  /** Draws the view anew, at the same address. */
  benchlake.refresh = () => {
    page.dataset.view = "loading";
    benchlake.setProps("revision", { data: ++revision });
  };
  benchlake.on("click", "[data-retries]", benchlake.refresh);

  const firstAddress = location.href;
  let firstView = JSON.parse(document.getElementById("first-view").textContent);
  benchlake.prepare["first-view"] = (node) => prepareAll(Object.assign(node, firstView));

  function prepareAll(value) {
    if (Array.isArray(value)) return value.forEach(prepareAll);
    if (!value?.props) return;
    const { children } = value.props;
    prepareAll(children);
    benchlake.prepare[value.props.id?.type]?.(value);
  }

  /** `fresh`, with each part that equals the same part of `shown` replaced by that. Dash does not draw those again. */
  function reusing(shown, fresh) {
    if (shown === fresh || !shown || !fresh || typeof shown !== "object" || typeof fresh !== "object") return fresh;
    const keys = Object.keys(fresh);
    let isSame = keys.length === Object.keys(shown).length && Array.isArray(shown) === Array.isArray(fresh);
    for (const key of keys) {
      if (key !== "figure") fresh[key] = reusing(shown[key], fresh[key]);
      isSame &&= key === "figure" ? isSameFigure(shown.figure, fresh.figure) : fresh[key] === shown[key];
    }
    return isSame ? shown : fresh;
  }
  // Plotly writes into a figure's parts, so a new figure must share none with the old one.
  const isSameFigure = (shown, fresh) => shown?.data?.length === fresh.data?.length && JSON.stringify(shown) === JSON.stringify(fresh);

  const inputOf = ({ inputs }, id, property) => inputs.find((each) => each.id === id && each.property === property);
  const addressInput = (callbackOrPayload) => inputOf(callbackOrPayload, "address", "href");
  let newestRequest;
  const isNewest = (payload) => payload === newestRequest && addressInput(payload).value === benchlake.askedAddress();

  benchlake.beforeRequest = (payload) => {
    if (!addressInput(payload)) return; // It is not for a view.
    newestRequest = payload;
    page.dataset.view = "loading";
    if (firstView && location.href === firstAddress) inputOf(payload, "revision", "data").value = "first-view";
  };

  /** Calls `then` once Dash has drawn the answer that is being handled, which it has by the next task. */
  const whenDrawn = (then) => setTimeout(() => (then?.(), dispatchEvent(new Event("answershown"))));
  const prepareAnswer = (data) => Object.values(data ?? {}).forEach((props) => prepareAll(props.children));

  function receiveView({ data, error, payload }) {
    const request = payload ?? newestRequest; // An error comes without its request.
    if (!isNewest(request)) return; // Dash drops such an answer too.
    if (!error) {
      dispatchEvent(new Event("viewarriving"));
      prepareAnswer(data);
      for (const [id, props] of Object.entries(data ?? {})) {
        if (props.children) props.children = reusing(benchlake.propsOf(id)?.children, props.children);
      }
      firstView = null;
    }
    whenDrawn(() => {
      if (!isNewest(request)) return;
      page.dataset.view = error ? "failed" : "ready";
      dispatchEvent(new Event(error ? "viewfailed" : "viewshown"));
    });
  }

  benchlake.afterAnswer = (callback, result) => {
    if (callback.clientside_function) return;
    if (addressInput(callback)) return receiveView(result);
    if (inputOf(callback, "submission", "data")) return benchlake.showOutcome(result.data?.outcome?.data);
    prepareAnswer(result.data);
    whenDrawn();
  };
}
