// Draws the sandbox. Everything is added as text nodes, so nothing in a message can become markup.
const $ = (selector) => document.querySelector(selector);
let state = {}, poll, user = new URLSearchParams(location.search).get("user") ?? "";
let place = location.pathname.split("/")[2], thread = null, drawn = {};

function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child));
  return node;
}

async function act(action) {
  const request = { method: "POST", headers: { "content-type": "application/json" } };
  const response = await fetch("/act", { ...request, body: JSON.stringify({ user: state.me, ...action }) });
  const answer = await response.json();
  $("#problem").textContent = answer.problem ?? answer.error ?? "";
  return answer;
}

const mention = (id) => el("span", { className: "mention" }, "@" + (state.names[id] ?? id));

function inline(span) {
  if (span.type === "user" || span.type === "usergroup") return mention(span.user_id ?? span.usergroup_id);
  if (span.type === "date") return new Date(span.timestamp * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (span.type === "link") {
    const own = span.url.startsWith(location.origin + "/archives/");
    return el("a", { href: own ? `${new URL(span.url).pathname}?user=${state.me}` : span.url, rel: "noreferrer" }, span.text ?? span.url);
  }
  const tags = { code: "code", bold: "b", italic: "i", strike: "s" };
  return Object.keys(span.style ?? {}).reduce((node, style) => el(tags[style], {}, node), span.text);
}

function richText(part) {
  if (part.type === "rich_text_list") {
    const list = el(part.style === "ordered" ? "ol" : "ul", { start: (part.offset ?? 0) + 1 });
    list.style.marginLeft = `${(part.indent ?? 0) * 20}px`;
    list.append(...part.elements.map((item) => el("li", {}, richText(item))));
    return list;
  }
  const tag = { rich_text_preformatted: "pre", rich_text_quote: "blockquote" }[part.type] ?? "div";
  return el(tag, { className: "text" }, part.elements.map(inline));
}

function field({ label, element, hint, optional }) {
  const labels = (options) => (options ?? []).map((option) => option.text.text);
  let control, read = () => control.value;
  if (element.type === "checkboxes") {
    const boxes = labels(element.options).map((value) => el("input", { type: "checkbox", value, checked: labels(element.initial_options).includes(value) }));
    control = el("div", {}, boxes.map((box) => el("label", {}, box, " " + box.value)));
    read = () => boxes.filter((box) => box.checked).map((box) => box.value);
  } else if (element.type === "static_select") {
    control = el("select", {}, labels(element.options).map((value) => el("option", { value }, value)));
    control.value = element.initial_option?.text.text ?? "";
  } else {
    const kind = element.type === "number_input" ? { type: "number", step: element.is_decimal_allowed ? "any" : 1 } : {};
    control = el(element.multiline ? "textarea" : "input", { ...kind, value: element.initial_value ?? "" });
  }
  control.ariaLabel = label.text;
  const title = el("div", {}, el("b", {}, label.text), optional && el("small", {}, " (optional)"));
  const node = el("div", { className: "field" }, title, control, el("div", { className: "error" }), hint && el("small", {}, hint.text));
  return Object.assign(node, { read, label: label.text });
}

function block(part, source) {
  const press = (button) => el("button", { type: "button", className: button.style ?? "", onclick: () => act({ do: "click", button, ...source }) }, button.text.text);
  switch (part.type) {
    case "header": return el("h3", {}, part.text.text);
    case "divider": return el("hr");
    case "context": return el("div", { className: "block" }, part.elements.map((one) => el("small", {}, one.text)));
    case "actions": return el("div", { className: "block actions" }, part.elements.map(press));
    case "input": return field(part);
    default: return el("div", { className: "block" }, part.elements.map(richText));
  }
}

function message(one) {
  const name = state.names[one.user], decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
  const typed = () => el("div", { className: "text" }, one.text.split(/<([^<>]*)>/).map((piece, n) => (n % 2 && piece[0] === "@" ? mention(piece.slice(1)) : decode(piece))));
  const body = one.blocks.length ? one.blocks.map((part) => block(part, { channel: one.channel, ts: one.ts })) : typed();
  return el("div", { className: one.only_for ? "message private" : "message", id: "p" + one.ts.replace(".", "") },
    el("div", { className: name === "Sayso" ? "avatar bot" : "avatar" }, name[0]),
    el("div", {}, el("b", {}, name), one.only_for && el("small", {}, "  Only visible to you"), body));
}

function conversation(root) {
  const replies = state.messages.filter((one) => one.channel === root.channel && one.thread_ts === root.ts);
  const status = state.statuses[`${root.channel}:${root.ts}`];
  const reply = el("button", { className: "reply", onclick: () => { thread = root.ts; draw(); $("#text").focus(); } }, "Reply in thread");
  return el("div", { className: "thread" }, message(root),
    !root.only_for && el("div", { className: "replies" }, replies.map(message), status && el("div", { className: "status" }, "Sayso " + status), reply));
}

function modal(view) {
  const fields = view.blocks.map((part) => block(part, { view: "modal" }));
  const inputs = fields.filter((node) => node.read);
  const onsubmit = async (event) => {
    event.preventDefault();
    const { errors = {} } = await act({ do: "submit", entries: Object.fromEntries(inputs.map((node) => [node.label, node.read()])) });
    for (const node of inputs) node.querySelector(".error").textContent = errors[node.label] ?? "";
  };
  return el("form", { onsubmit }, el("h2", {}, view.title.text), el("div", { className: "body" }, fields),
    el("div", { className: "actions footer" }, el("button", { type: "button", onclick: () => act({ do: "close" }) }, view.close.text),
      view.submit && el("button", { className: "primary" }, view.submit.text)));
}

// Redraws a region only when what it shows has changed, so that typing and clicking are never interrupted.
function region(selector, shown, children) {
  const key = JSON.stringify(shown);
  if (drawn[selector] === key) return false;
  drawn[selector] = key;
  $(selector).replaceChildren(...children());
  return true;
}

function go(to) {
  place = to;
  thread = null;
  if (to === "home") act({ do: "home" });
  draw();
}

function draw() {
  if (place !== "home" && !(place in state.channels)) place = Object.keys(state.channels).find((id) => id[0] === (place?.[0] === "D" ? "D" : "C")) ?? "home";
  const choice = (label, current, onclick, note) => el("button", { onclick, ariaCurrent: current }, label, note && el("small", {}, note));
  const places = [...Object.entries(state.channels).map(([id, name]) => [id, id[0] === "D" ? "Message Sayso" : "# " + name]), ["home", "Home"]];
  $("#label").textContent = "A stand-in for Slack." + (state.scripted ? " The model is scripted." : "");
  region("#people", state.me, () => state.people.map((one) => choice(one.name, one.id === state.me, () => { user = one.id; poll.abort(); }, `${one.role} · ${one.id}`)));
  region("#places", [places, place], () => places.map(([id, label]) => choice(label, id === place, () => go(id))));
  region("#suggestions", 0, () => state.suggestions.map((text) => el("button", { type: "button", onclick: () => { $("#text").value = text; $("#text").focus(); } }, text)));
  const here = state.messages.filter((one) => one.channel === place), feed = $("#feed");
  const atEnd = feed.scrollHeight - feed.scrollTop - feed.clientHeight < 80;
  const home = () => (state.home?.blocks ?? []).map((part) => block(part, { view: "home" }));
  const changed = place === "home" ? region("#feed", state.home, home) : region("#feed", [here, state.statuses], () => here.filter((one) => !one.thread_ts).map(conversation));
  if (changed && atEnd && place !== "home") feed.scrollTop = feed.scrollHeight;
  $("#composer").hidden = place === "home";
  $("#in-thread").hidden = !thread;
  region("dialog", state.modal, () => (state.modal ? [modal(state.modal)] : []));
  if (!state.modal) $("dialog").close();
  else if (!$("dialog").open) $("dialog").showModal();
}

$("#composer").onsubmit = (event) => {
  event.preventDefault();
  if ($("#text").value.trim()) act({ do: "say", channel: place, text: $("#text").value, thread_ts: thread });
  $("#text").value = "";
  $("#feed").scrollTop = $("#feed").scrollHeight;
};
$("#in-thread").onclick = () => go(place);
$("dialog").oncancel = () => act({ do: "close" });

for (;;) {
  poll = new AbortController();
  try {
    const before = state.me, edition = user === before ? state.edition : "";
    state = await (await fetch(`/state?user=${user}&edition=${edition}`, { signal: poll.signal })).json();
    user = state.me;
    if (before !== user && place === "home") act({ do: "home" });
    draw();
    if (!before) document.getElementById(location.pathname.split("/")[3])?.scrollIntoView();
  } catch (error) {
    if (error.name !== "AbortError") {
      $("#problem").textContent = "The sandbox has stopped.";
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}
