// An input that is bound to one key of the address: a table's search box, or a date.
const { h, navigate, withQuery } = benchlake;

benchlake.QueryInput = function QueryInput({ name, value, ...attributes }) {
  const input = React.useRef();
  const timer = React.useRef();
  const typedBefore = React.useRef(false);

  React.useEffect(() => {
    // While the user types, an answer to an earlier keystroke must not overwrite the box.
    const addressed = new URLSearchParams(location.search).get(name) ?? "";
    const typing = document.activeElement === input.current && (timer.current || addressed === input.current.value);
    if (!typing) input.current.value = value;
  }, [name, value]);
  React.useEffect(() => () => clearTimeout(timer.current), []);

  function send() {
    timer.current = null;
    if (!input.current.validity.valid) return;
    navigate(withQuery({ [name]: input.current.value || null }), { replace: typedBefore.current });
    typedBefore.current = true;
  }
  return h("input", {
    ...attributes,
    ref: input,
    className: "input",
    onBlur: () => (typedBefore.current = false),
    onChange: () => {
      clearTimeout(timer.current);
      timer.current = setTimeout(send, 180);
    },
  });
};
