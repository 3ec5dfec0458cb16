// Gradio runs this once for each panel, and provides `element`, `props`, `trigger` and `watch`.
let timer;

const replyBox = () => element.closest(".tabitem")?.querySelector(".reply-box");

function press(button) {
  clearTimeout(timer);
  if (["note", "draft", "restore"].includes(button.dataset.act)) {
    replyBox().querySelector("input, textarea").focus();
  }
  trigger("click", { ...button.dataset });
}

// A stand-in for a button of the form, which may be a screen away. The column's top comes into view.
function pressInForm(button) {
  document.getElementById(button.dataset.press).click();
  element.closest(".column").scrollIntoView();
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
  // With a selection, the visitor is marking code to copy.
  "[data-act=note]": (line) => getSelection().isCollapsed && press(line),
  "[data-act]": press,
  "[data-press]": pressInForm,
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
      return;
    }
  }
});

// The lines of a file share one tab stop.
const LINE_KEYS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
const lines = () => [...element.querySelectorAll("[data-act=note]")];
element.addEventListener("focusin", ({ target }) => {
  if (target.dataset.act !== "note") return;
  for (const line of lines()) line.tabIndex = line === target ? 0 : -1;
});
element.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target.dataset.act !== "note" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key in LINE_KEYS) {
    const all = lines();
    all[Math.max(0, Math.min(all.indexOf(target) + LINE_KEYS[key], all.length - 1))].focus();
  } else if (key === "Enter" || key === " ") {
    press(target);
  } else {
    return;
  }
  event.preventDefault();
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
    const bought = element.querySelector("[data-bought]");
    if (bought) requestAnimationFrame(() => bought.scrollIntoView({ block: "nearest" }));
    // What a reply caused comes into view with the box. If both do not fit, its top does.
    const fresh = element.querySelector("[data-fresh]");
    if (fresh) {
      requestAnimationFrame(() => {
        for (const part of [replyBox(), fresh]) part.scrollIntoView({ block: "nearest" });
      });
    }
  }),
);
