// The button of `kit.copy_button`. Dash's and Mantine's need navigator.clipboard, which plain HTTP has only on loopback.
"use strict";
benchlake.on("click", "[data-copies]", (button) => {
  getSelection().selectAllChildren(document.getElementById(button.dataset.copies));
  if (!document.execCommand("copy")) return;
  button.firstChild.data = "Copied";
  setTimeout(() => (button.firstChild.data = "Copy"), 1500);
});
