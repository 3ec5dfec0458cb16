// Gradio runs this once for each panel, and provides `element`, `trigger` and `watch`.
let timer;

function press(button) {
  clearTimeout(timer);
  trigger("click", { ...button.dataset });
}

element.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-act], [data-copy]");
  if (!button) return;
  if (button.dataset.act) return press(button);
  const code = button.closest("figure").querySelector("pre");
  getSelection().selectAllChildren(code);
  // The clipboard API is closed to frames and to plain HTTP.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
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
