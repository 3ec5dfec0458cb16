// Gradio runs this once for each panel, and provides `element`, `trigger` and `watch`.
let timer;

function press(button) {
  clearTimeout(timer);
  trigger("click", { ...button.dataset });
}

function copy(button) {
  getSelection().selectAllChildren(button.closest("figure").querySelector("pre"));
  // The clipboard API is closed to frames and to plain HTTP.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// The page fetches the file itself, so that a frame's cookie goes along and a refusal can be read.
async function save(link) {
  const response = await fetch(link.href).catch(() => null);
  if (!response?.ok) {
    const refusal = await response?.json().catch(() => null);
    link.textContent = refusal?.error.message ?? "The server does not answer. Try again.";
    return;
  }
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: link.download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const handlers = { "[data-act]": press, "[data-copy]": copy, "a[download]": save };
element.addEventListener("click", (event) => {
  for (const [selector, handle] of Object.entries(handlers)) {
    const target = event.target.closest(selector);
    if (target) {
      event.preventDefault();
      handle(target);
    }
  }
});

watch("value", () =>
  requestAnimationFrame(() => {
    clearTimeout(timer);
    const next = element.querySelector("[data-after]");
    if (next) timer = setTimeout(() => press(next), Number(next.dataset.after));
    for (const box of element.querySelectorAll(".follows")) {
      const row = box.querySelector("[aria-current]");
      box.scrollTop = row ? row.offsetTop - box.clientHeight / 2 : 0;
    }
    element.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }),
);
