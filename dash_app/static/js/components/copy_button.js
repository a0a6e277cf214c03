// Copies the text of the element with the id `source`. Plain HTTP beyond loopback has no navigator.clipboard.
const { h } = benchlake;

benchlake.CopyButton = function CopyButton({ source, label }) {
  const [copied, setCopied] = React.useState(false);
  function copy() {
    getSelection().selectAllChildren(document.getElementById(source));
    setCopied(document.execCommand("copy"));
    setTimeout(() => setCopied(false), 1500);
  }
  return h("button", { type: "button", className: "button", "aria-label": label, onClick: copy }, copied ? "Copied" : "Copy");
};
