// Runs once, before Gradio: storage that outlasts a reload, and guards for the whole page.
(() => {
  // Session storage belongs to one browser tab. A frame may be denied it, and it can fill up.
  const kept = new Map();

  function recall(key) {
    try {
      return kept.get(key) ?? sessionStorage.getItem(`forgerl/${key}`) ?? "";
    } catch {
      return "";
    }
  }

  function keep(key, value) {
    kept.set(key, value ?? "");
    try {
      sessionStorage.removeItem(`forgerl/${key}`); // If the new value does not fit, keep no old one.
      sessionStorage.setItem(`forgerl/${key}`, value ?? "");
    } catch {
      // The value then lasts until the next reload.
    }
  }

  window.forgerl = { keep, recall, lastTab: recall("tab") };

  // The second click of a double-click would land on whatever the first one put under the pointer.
  addEventListener(
    "click",
    (event) => {
      if (event.detail > 1 && event.target.closest("button:not([data-repeats]), a[download]")) {
        event.preventDefault();
        event.stopPropagation();
      }
    },
    { capture: true },
  );

  // When a request cannot be sent, Gradio waits for the server and then reloads the page. It has no
  // such answer to a lost sign-in, or to a proxy that answers for a server that is down.
  const send = window.fetch;
  window.fetch = async (...request) => {
    const response = await send(...request);
    if (response.status === 401) {
      location.reload();
      return new Promise(() => {});
    }
    const ours = response.headers.get("content-type")?.includes("json");
    if ([502, 503, 504].includes(response.status) && !ours) throw new TypeError("No server.");
    return response;
  };
})();
