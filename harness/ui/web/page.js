// The server escapes all text. This script only moves its HTML into place.
const byId = (id) => document.getElementById(id);
const dialog = byId("detail");
const isLive = Boolean(document.body.dataset.version);
const query = new URLSearchParams(location.search);
const address = (path, more = {}) =>
  `${path}?${new URLSearchParams({ ...Object.fromEntries(query), ...more })}`;
const parts = (page) => [...page.querySelectorAll("[data-live]")];
const lastHtml = new Map(parts(document).map((part) => [part.id, part.innerHTML]));
let toastTimer;

function toast(words) {
  byId("toast").textContent = words;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 6000);
}

async function ask(url, options) {
  const reply = await fetch(url, options);
  const body = await reply.text();
  if (!reply.ok) throw new Error(body);
  return body;
}

/** Keeps the focus and the scroll positions, which new HTML would lose. */
function replace(part, html) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const home = focused?.closest("[id]").id;
  const href = focused?.getAttribute("href");
  const scrolled = [...part.querySelectorAll(".scroll")].map((each) => [each.id, each.scrollTop]);
  part.innerHTML = html;
  for (const [id, top] of scrolled) byId(id)?.scrollTo({ top });
  const twin = href ? byId(home)?.querySelector(`[href="${href}"]`) : byId(home);
  twin?.focus({ preventScroll: true });
}

async function refresh() {
  const html = await ask(address("/", { version: document.body.dataset.version }));
  if (!html) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  document.body.dataset.version = page.body.dataset.version;
  for (const { id, innerHTML } of parts(page)) {
    if (innerHTML !== lastHtml.get(id)) replace(byId(id), innerHTML);
    lastHtml.set(id, innerHTML);
  }
}

async function poll() {
  const began = performance.now();
  if (!document.hidden) {
    byId("offline").hidden = await refresh().then(() => true, () => false);
  }
  // A long run's page must not take the cores from the run.
  setTimeout(poll, Math.max(1000, 10 * (performance.now() - began)));
}

async function steer(fields) {
  try {
    toast(await ask(address("/steer"), { method: "POST", body: new URLSearchParams(fields) }));
  } catch (error) {
    toast(error.message);
    return false;
  }
  refresh();
  return true;
}

async function detailOf(number) {
  if (isLive) return ask(address(`/attempts/${number}`));
  if (byId(`detail-${number}`)) return byId(`detail-${number}`).innerHTML;
  const command = `harness show ${document.body.dataset.run} ${number}`;
  throw new Error(`This report does not hold attempt ${number}. See: ${command}`);
}

async function followHash() {
  const hash = location.hash;
  const number = hash.match(/^#attempt-(\d+)$/)?.[1];
  if (!number) return dialog.close();
  try {
    const html = await detailOf(number);
    if (hash !== location.hash) return;
    const tab = dialog.open ? dialog.querySelector("input:checked").value : 1;
    dialog.innerHTML = html;
    dialog.showModal();
    const radio = dialog.querySelector(`input[value="${tab}"]`);
    radio.checked = true;
    radio.focus();
  } catch (error) {
    close();
    toast(error.message);
  }
}

function close() {
  if (location.hash.startsWith("#attempt-")) history.pushState(null, "", location.href.split("#")[0]);
  dialog.close();
}

addEventListener("hashchange", followHash);
dialog.addEventListener("cancel", close);
dialog.addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
  const rel = { j: "next", k: "prev" }[key];
  if (rel && !(ctrlKey || metaKey || altKey)) dialog.querySelector(`[rel="${rel}"]`)?.click();
});

document.addEventListener("click", ({ target }) => {
  const data = target.closest("button, [data-attempt]")?.dataset ?? {};
  if (target === dialog || "close" in data) close();
  if (data.attempt && getSelection().isCollapsed) location.hash = `attempt-${data.attempt}`;
  if ("all" in data) location.search = address("", { all: 1 });
  if (data.action && (!data.confirm || confirm(data.confirm))) steer({ ...data });
});

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.id === "go") location.hash = `attempt-${form.number.valueAsNumber}`;
  else if (await steer({ action: "say", text: form.text.value })) form.reset();
});

byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

followHash();
if (isLive) setTimeout(poll, 1000);
