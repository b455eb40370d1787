// The server escapes all text. This script only moves its HTML into place.
const byId = (id) => document.getElementById(id);
const dialog = byId("detail");
const isLive = Boolean(document.body.dataset.version);
const query = new URLSearchParams(location.search);
const address = (path, more = {}) =>
  `${path}?${new URLSearchParams({ ...Object.fromEntries(query), ...more })}`;
const parse = (html) => new DOMParser().parseFromString(html, "text/html").body;
const SLOW = "The dashboard's server is slow to answer, so this page may be out of date.";
const GONE = "The dashboard's server has gone, so this page is out of date. Start it again with: harness ui";
const RESTARTED = "The dashboard's server was restarted, so this page is out of date. Open the new address that it printed.";
// What is selected or pointed at is held back, so the latest HTML is kept to be applied again.
let latest = document.body.cloneNode(true);
let latestPanel, panelEvents, toastTimer, pressed;
const sending = new Set();

/** A popover lies above everything that was opened before it, the panel too. */
function announce(id, words) {
  if (byId(id).textContent !== words) byId(id).textContent = words;
  byId(id).togglePopover(Boolean(words));
}

function toast(words) {
  announce("toast", "");
  announce("toast", words);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(announce, 6000, "toast", "");
}

async function ask(url, options) {
  const reply = await fetch(url, options).catch(() => Promise.reject(new Error(GONE)));
  if (!reply.ok) throw new Error(reply.status === 403 ? RESTARTED : await reply.text());
  return reply.text();
}

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

/** A child is known by its id, or else by its place among those of its kind. */
function childrenByKey(parent) {
  const counts = {};
  const keyOf = ({ id, nodeName }) => id || nodeName + (counts[nodeName] = (counts[nodeName] ?? 0) + 1);
  return new Map([...parent.childNodes].map((child) => [keyOf(child), child]));
}

/** Changes only what differs, since new nodes would lose scroll, focus, selection and typed text. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.attributes) return void (isSelected(old) || (old.data = fresh.data));
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [had, wanted] = [old, fresh].map(childrenByKey);
  const isHeld = old.matches("[data-rows]:hover");
  for (const [key, child] of had) {
    if (!wanted.has(key) && !isHeld && !isSelected(child)) child.remove();
  }
  let previous;
  for (const [key, child] of wanted) {
    const node = had.get(key) ?? child.cloneNode(true);
    const isEarly = previous?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_PRECEDING;
    if (!had.has(key) || (isEarly && !isHeld && !isSelected(node))) {
      previous ? previous.after(node) : old.prepend(node);
    }
    patch(node, child);
    previous = node;
  }
}

function showLatestStep() {
  dialog.querySelector("[data-running] .conversation")?.scrollTo(0, 1e9);
}

/** The row under the pointer stays there, whatever grows or shrinks above it. */
function draw() {
  const row = document.querySelector("[data-rows] > :hover");
  const box = row?.closest(".scroll");
  const top = (node) => node?.getBoundingClientRect().top;
  const [inWindow, inBox] = [top(row), top(row) - top(box)];
  const focused = document.activeElement;
  document.body.style.marginTop = "";
  for (const part of ["header", "main"]) patch(document.querySelector(part), latest.querySelector(part));
  if (dialog.open) {
    const talk = dialog.querySelector("[data-running] .conversation");
    const isAtEnd = talk?.clientHeight && talk.scrollHeight - talk.scrollTop - talk.clientHeight < 2;
    patch(dialog.firstElementChild, latestPanel);
    if (isAtEnd && getSelection().isCollapsed) showLatestStep();
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!row?.isConnected || top(row) === inWindow) return;
  box?.scrollBy(0, top(row) - top(box) - inBox);
  scrollBy(0, top(row) - inWindow);
  document.body.style.marginTop = `${inWindow - top(row)}px`; // What could not be scrolled.
}

async function refresh() {
  const html = await ask(address("/", { version: latest.dataset.version }));
  if (html) latest = parse(html);
  draw();
  const isStale = panelEvents !== latest.dataset.events || dialog.querySelector("[data-running]");
  if (html && dialog.open && isStale) await showPanel();
}

async function poll() {
  if (!document.hidden) {
    const timer = setTimeout(announce, 3000, "offline", SLOW);
    announce("offline", await refresh().then(() => "", (error) => error.message));
    clearTimeout(timer);
  }
  setTimeout(poll, 1000);
}

/** Gives whether the request was taken. The same one is not sent twice at once. */
async function steer(fields) {
  const body = new URLSearchParams(fields);
  if (sending.has(`${body}`)) return false;
  sending.add(`${body}`);
  try {
    toast(await ask(address("/steer"), { method: "POST", body }));
    return true;
  } catch (error) {
    toast(error.message);
    return false;
  } finally {
    sending.delete(`${body}`);
  }
}

async function panelOf(name) {
  const number = name.replace("attempt-", "");
  if (isLive) return ask(address(name === "story" ? "/story" : `/attempts/${number}`));
  if (byId(`panel-${name}`)) return byId(`panel-${name}`).innerHTML;
  const command = `harness show ${document.body.dataset.run} ${number}`;
  throw new Error(`This report does not hold attempt ${number}. See: ${command}`);
}

async function showPanel() {
  const name = location.hash.match(/^#(attempt--?\d+|story)$/)?.[1];
  if (!name) return dialog.close();
  const events = latest.dataset.events;
  const fresh = parse(await panelOf(name)).firstElementChild;
  if (location.hash !== `#${name}`) return;
  [latestPanel, panelEvents] = [fresh, events];
  if (dialog.open && dialog.firstElementChild.id === fresh.id) return draw();
  const tab = dialog.open && dialog.querySelector("input:checked")?.value;
  dialog.replaceChildren(fresh.cloneNode(true));
  dialog.showModal();
  const radio = dialog.querySelector(`input[value="${tab}"]`) ?? dialog.querySelector("input:checked");
  radio?.click();
  radio?.focus();
  showLatestStep();
  announce("offline", ""); // The next poll puts it back, above the panel.
}

function followHash() {
  showPanel().catch((error) => {
    close();
    toast(error.message);
  });
}

function close() {
  if (/^#(attempt-|story)/.test(location.hash)) history.pushState(null, "", location.href.split("#")[0]);
  dialog.close();
}

addEventListener("hashchange", followHash);
dialog.addEventListener("cancel", close);
document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
  const rel = dialog.open && { j: "next", k: "prev" }[key];
  if (rel && !(ctrlKey || metaKey || altKey)) dialog.querySelector(`[rel="${rel}"]`)?.click();
});

document.addEventListener("pointerdown", ({ target }) => (pressed = target));
document.addEventListener("click", ({ target, detail: clicks }) => {
  const data = target.closest("button, [data-attempt]")?.dataset ?? {};
  // A selection that is dragged out of the panel also ends in a click on the backdrop.
  if ((target === dialog && pressed === dialog) || "close" in data) close();
  if (data.attempt && getSelection().isCollapsed) location.hash = `attempt-${data.attempt}`;
  if ("all" in data) location.search = address("", { all: 1 });
  // By the second click of two, Prune may have become Revive.
  if (data.action && clicks < 2 && (!data.confirm || confirm(data.confirm))) steer({ ...data });
});

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.id === "go") return void (location.hash = `attempt-${form.number.valueAsNumber}`);
  const words = form.text.value;
  const isTaken = words.trim() && (await steer([["action", form.id], ...new FormData(form)]));
  if (isTaken) form.text.value = form.text.value.replace(words, ""); // More may have been typed since.
});

byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

followHash();
if (isLive) setTimeout(poll, 1000);
