// Opens and closes the dialog of account.py, and has the bar filled anew when the sign-in may have ended.
"use strict";
{
  const FORBIDDEN = 403;
  const recheck = () => benchlake.setProps("account-recheck", { data: performance.now() });

  benchlake.on("click", "[data-opens-account]", () => {
    benchlake.setProps("account-dialog", { opened: true });
    recheck();
  });

  addEventListener("formanswered", ({ detail: { action, outcome } }) => {
    if (outcome.status === FORBIDDEN) recheck();
    if (outcome.error || !["sign_in", "sign_out"].includes(action)) return;
    benchlake.setProps("account-dialog", { opened: false, children: null });
    benchlake.forms.delete(action); // It has the token.
    for (const form of benchlake.forms.values()) if (form.outcome?.status === FORBIDDEN) form.outcome = null;
  });
}
