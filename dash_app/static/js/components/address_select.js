// A list that sets one key of the address. `options` are [value, label] pairs.
const { h, navigate, withQuery } = benchlake;

benchlake.AddressSelect = function AddressSelect({ name, value, options, label }) {
  const onChange = ({ target }) => navigate(withQuery({ [name]: target.value }));
  const choices = options.map(([option, text]) => h("option", { key: option, value: option }, text));
  return h("select", { className: "input address-select", "aria-label": label, key: value, defaultValue: value, onChange }, choices);
};
