// Keeps a page of the console up to date.
//
// An element with an id is marked by one of these attributes:
//   data-live        It is read again from the page's address when what the page watches has changed.
//   data-src="URL"   It is read from URL, whose reply holds an element with the same id, once it can be seen.
//                    With data-live too, it is read again at each change.
//   data-every="N"   It is also read every N seconds, for what changes with no event, such as a job's output.
// The items of a list with data-steady never move. One that has left stays, with data-gone, and new ones come last.
// An element with data-follow stays scrolled to its end. Give ids to the items of a list, so that each keeps its state.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const signedIn = "watch" in document.body.dataset;
const silenceLimit = 25_000;
const retryDelay = 2_000;
const hiddenInterval = 5_000;

// Times

let clockError = 0; // How far the gateway's clock is ahead of this device's.

function span(milliseconds) {
  const s = Math.floor(Math.max(milliseconds, 0) / 1000);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d`;
}

const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

function showTimes(root) {
  const now = new Date(Date.now() + clockError);
  for (const element of all("time[data-show]", root)) {
    const time = new Date(element.dateTime);
    const text = {
      ago: () => `${span(now - time)} ago`,
      left: () => `${span(time - now)} left`,
      clock: () => (time.toDateString() === now.toDateString() ? "" : `${day.format(time)} `) + timeOfDay.format(time),
    }[element.dataset.show]();
    if (element.textContent !== text) element.textContent = text;
    element.title ||= time.toString();
  }
}

// Updating in place, which keeps the focus, the selection, typed text and open details

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const atEnd = "follow" in old.dataset && old.scrollHeight - old.scrollTop - old.clientHeight < 8;
  const arrivals = "steady" in old.dataset ? keepPlaces(old, fresh) : [];
  updateChildren(old, fresh);
  arrivals.forEach(holdOff);
  if (atEnd) old.scrollTop = old.scrollHeight;
}

const itemsOf = (list) => all(":scope > [id]", list);

// keepPlaces makes the fresh list begin with the items of the old one, and returns those that are new.
function keepPlaces(old, fresh) {
  const arrivals = new Map(itemsOf(fresh).map((item) => [item.id, item]));
  fresh.prepend(...itemsOf(old).map((item) => {
    const kept = arrivals.get(item.id) ?? item.cloneNode(true);
    kept.toggleAttribute("data-gone", !arrivals.delete(item.id));
    return kept;
  }));
  return [...arrivals.values()];
}

// holdOff makes an item that has just appeared ignore a tap that was meant for what was there before.
function holdOff(item) {
  item.animate({ pointerEvents: ["none", "none"] }, 700);
}

// No finger is over a hidden tab, so what has left can go, unless something was typed in it.
function dropGone() {
  if (!document.hidden) return;
  for (const item of all("[data-gone]")) if (!all("input[type=text]", item).some((field) => field.value)) item.remove();
}

function updateChildren(old, fresh) {
  const key = (node) => node.getAttribute?.("id") ?? node.nodeName;
  const unused = Map.groupBy(old.childNodes, key);
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(key(child))?.shift();
    if (match?.nodeName !== child.nodeName) return match?.remove() ?? child;
    // A part with its own address keeps what it read from there.
    if (!match.dataset?.src || match.dataset.src !== child.dataset.src) update(match, child);
    return match;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  // Moving an element would take the focus from it, so only the nodes around it move.
  let next = old.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode === old && child.nodeType === Node.ELEMENT_NODE && child.contains(document.activeElement))) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

// Reading from the gateway

function showConnection(state) {
  for (const id of ["unreachable", "signed-out"]) byId(id).hidden = id !== state;
}

// read returns the reply, or nothing if a notice now says why there is none.
async function read(address, timeout) {
  try {
    const reply = await fetch(address, { headers: { "Sandgate-Live": "1" }, redirect: "manual", signal: AbortSignal.timeout(timeout) });
    if (reply.status === 401 || reply.type === "opaqueredirect") return showConnection("signed-out");
    const error = Date.parse(reply.headers.get("Date")) - Date.now();
    clockError = Math.abs(error) > 5_000 ? error : 0;
    return { ok: reply.ok, text: await reply.text() };
  } catch {
    return disconnect();
  }
}

const sourceOf = (part) => part.dataset.src ?? location.pathname + location.search;
const reading = new Map(); // Whether each address that is being read must be read once more.
const readAt = new Map();

async function refresh(address) {
  if (reading.has(address)) return void reading.set(address, true);
  reading.set(address, false);
  const reply = await read(address, 120_000);
  readAt.set(address, Date.now());
  const again = reading.get(address);
  reading.delete(address);
  if (!reply) return;
  const page = new DOMParser().parseFromString(reply.text, "text/html");
  byId("stale").hidden = reply.ok;
  byId("stale-cause").textContent = page.querySelector("#failure p")?.textContent ?? "";
  showTimes(page);
  for (const part of all("[data-live], [data-src], [data-every]")) {
    const fresh = sourceOf(part) === address && page.getElementById(part.id);
    if (!fresh) continue;
    if (part.dataset.src) fresh.dataset.src ??= address;
    update(part, fresh);
  }
  if (again) refresh(address);
  refreshDue();
}

// refreshParts reads each address once, however many parts come from it. A part in closed details waits until they open.
function refreshParts(parts) {
  for (const address of new Set(parts.filter((part) => !part.parentElement.closest("details:not([open])")).map(sourceOf))) refresh(address);
}

function refreshDue() {
  if (!stream) return;
  refreshParts(all("[data-src], [data-every]").filter((part) => {
    const address = sourceOf(part);
    return !reading.has(address) && (!readAt.has(address) || Date.now() - readAt.get(address) >= part.dataset.every * 1000);
  }));
}

function showPending(count) {
  document.title = (count > 0 ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  byId("pending").textContent = count;
  byId("pending").hidden = count === 0;
}

// The connection. A tab that can be seen keeps a stream open, and a hidden one only asks for the count.

let stream, timer;

function after(delay, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

function closeStream() {
  stream?.close();
  stream = undefined;
}

function disconnect() {
  closeStream();
  showConnection("unreachable");
  after(retryDelay, check);
}

async function check() {
  closeStream();
  after(hiddenInterval + silenceLimit, check); // The operator may sign in again in another tab.
  const reply = await read("/ui/pending", 10_000);
  if (!reply) return;
  if (!reply.ok) return disconnect();
  showConnection();
  showPending(Number(reply.text));
  if (document.hidden) after(hiddenInterval, check);
  else listen();
}

function listen() {
  closeStream();
  after(silenceLimit, check);
  stream = new EventSource(`/ui/events?watch=${encodeURIComponent(document.body.dataset.watch)}`);
  const heard = (event) => {
    after(silenceLimit, check);
    showPending(Number(event.data));
    if (event.type === "change") refreshParts(all("[data-live]"));
    refreshDue();
  };
  stream.addEventListener("change", heard);
  stream.addEventListener("beat", heard);
  stream.addEventListener("error", () => {
    closeStream();
    after(retryDelay / 4, check);
  });
}

// Start

const address = new URL(location);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
}

// A second click must not send a form twice, and a slow form shows that it is at work.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

addEventListener("click", (event) => {
  if (!event.target.closest("[data-back]") || history.length < 2) return;
  event.preventDefault();
  history.back();
});

showTimes(document);
all("[data-steady]").flatMap(itemsOf).forEach(holdOff);
for (const element of all("[data-follow]")) element.scrollTop = element.scrollHeight;
setInterval(() => {
  if (document.hidden) return;
  showTimes(document);
  refreshDue();
}, 1000);

if (signedIn) {
  document.addEventListener("visibilitychange", dropGone);
  document.addEventListener("visibilitychange", check);
  document.addEventListener("toggle", (event) => event.target.open && stream && refreshParts(all("[data-src]", event.target)), true);
  addEventListener("pagehide", closeStream);
  if (document.hidden) after(hiddenInterval, check);
  else listen();
}
