// "Mark as seen" forgets the cookie of visits.py. The next view is then a first visit, which has nothing new.
"use strict";
benchlake.on("click", "[data-forgets]", ({ dataset }) => {
  document.cookie = `${dataset.forgets}=; Max-Age=0; Path=${dataset.path}; SameSite=Lax`;
  benchlake.refresh();
});
