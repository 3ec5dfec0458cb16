// Gradio runs this once for each panel, and provides `element`, `props`, `trigger` and `watch`.
let timer;

function press(button) {
  clearTimeout(timer);
  if (button.dataset.act === "draft") {
    if (!getSelection().isCollapsed) return; // The visitor is selecting code to copy.
    element.closest(".tabitem").querySelector("#forge-reply input").focus();
  }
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
  const body = forgerl.recall(link.closest(".tabitem").id);
  const response = await fetch(link.href, { method: "POST", body }).catch(() => null);
  if (!response?.ok) {
    const refusal = await response?.json().catch(() => null);
    link.textContent = refusal?.error.message ?? "The server does not answer. Try again.";
    return;
  }
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: link.download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const handlers = {
  "[data-act]": press,
  "[data-copy]": copy,
  "[data-dismiss]": () => (props.value = ""),
  "a[download]": save,
};
element.addEventListener("click", (event) => {
  for (const [selector, handle] of Object.entries(handlers)) {
    const target = event.target.closest(selector);
    if (target) {
      event.preventDefault();
      handle(target);
    }
  }
});

// A tool's form. What is typed in it is kept for as long as the problem stays.
const draftKey = (field) => `${field.form.dataset.draft}/${field.name}`;
element.addEventListener("input", ({ target }) => forgerl.keep(draftKey(target), target.value));
element.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = JSON.stringify(Object.fromEntries(new FormData(event.target)));
  trigger("click", { act: "call", tool: event.target.dataset.tool, fields });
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
    for (const field of element.querySelectorAll("form [name]")) {
      field.value = forgerl.recall(draftKey(field));
    }
  }),
);
