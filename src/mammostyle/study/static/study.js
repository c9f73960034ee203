// The server says which page a reader is on, so nothing is kept here that a reload could lose.

import { practicePair } from "./practice.js";
import { request } from "./requests.js";
import { Viewer } from "./viewer.js";

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => document.querySelectorAll(selector);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

// Tabs share their cookies, so each tab names the one that stands for its own reader.
let seat = "";
let page;
let chosen = null;
let turns = Promise.resolve();
let loading = new AbortController();

const ask = (path, body) => request(seat, path, { body });
const send = async (path, body) => (await ask(path, body)) ?? ask("page");

const panes = ["left", "right"].map((side) => {
  const pane = $("#pane").content.firstElementChild.cloneNode(true);
  const pick = pane.querySelector(".pick");
  pane.id = side;
  pane.ariaLabel = pane.querySelector("canvas").ariaLabel = `The ${side} image`;
  pick.textContent = `The ${side} one is real`;
  pick.onclick = () => choose(side);
  $("#panes").append(pane);
  return { side, pane, pick, viewer: new Viewer(pane, learn) };
});

function learn(lesson) {
  $(`#${lesson}`).classList.add("learnt");
}

function choose(side) {
  chosen = side;
  if (side) learn("choose");
  for (const each of panes) {
    each.pane.classList.toggle("chosen", each.side === side);
    each.pick.ariaPressed = each.side === side;
  }
  $("#confirm").disabled = !side;
}

/** Show the page that `step` gives, after earlier steps. What was sent cannot change meanwhile. */
function go(step) {
  const lock = (locked) => $$(".lockable").forEach((part) => (part.inert = locked));
  turns = turns.then(async () => {
    const focused = document.activeElement;
    loading.abort();
    lock(true);
    const next = await step();
    lock(false);
    if (next) show(next);
    else focused.focus();
  });
}

function show(next) {
  page = next;
  const reading = page.stage === "tutorial" || page.stage === "round";
  const main = $(`#${reading ? "reading" : page.stage}`);
  for (const each of $$("main")) each.hidden = each !== main;
  for (const name of $$(".reader")) name.textContent = page.reader;
  for (const count of $$(".pairs")) {
    count.textContent = page.rounds === 1 ? "one pair" : `${page.rounds} pairs`;
  }
  if (page.questions) {
    seat = "";
    $("#questions").replaceChildren(...page.questions.map(question));
    $("#readers").replaceChildren(...page.readers.map(returning));
  }
  if (reading) showPair(page.stage === "tutorial");
  main.querySelector("h1").focus();
  scrollTo(0, 0);
}

function returning({ seat: theirs, reader, round }) {
  const progress = round ? `Carry on at round ${round} of ${page.rounds}` : "Finished";
  const onclick = () => {
    seat = theirs;
    go(() => ask("page"));
  };
  return make("button", { onclick }, `I am ${reader}`, make("small", {}, progress));
}

// A form alters line breaks, so its fields hold only the numbers of questions and choices.
function question({ question: text, choices }, name) {
  if (!choices.length) {
    const input = make("input", { name, type: "text", dir: "auto", maxLength: page.longest });
    const optional = make("small", {}, "Optional");
    return make("label", { className: "free", dir: "auto" }, text, " ", optional, input);
  }
  const options = choices.map((choice, value) => {
    const input = make("input", { name, value, type: "radio", required: true });
    return make("label", {}, input, make("bdi", {}, choice));
  });
  return make("fieldset", { dir: "auto" }, make("legend", {}, text), make("div", {}, ...options));
}

async function enrol() {
  const form = new FormData($("#survey form"));
  const replies = page.questions.map(({ name, choices }, number) => [
    name,
    choices.length ? choices[form.get(number)] : form.get(number),
  ]);
  // The cookie comes first, so that the server knows a survey that is sent twice.
  seat = await ask("seats", {});
  return ask("survey", Object.fromEntries(replies));
}

async function showPair(practice) {
  $("#title").textContent = practice ? "Practice" : `Round ${page.round} of ${page.rounds}`;
  $("#lessons").hidden = !practice;
  for (const lesson of $("#lessons").children) lesson.classList.remove("learnt");
  Object.assign($("progress"), { max: page.rounds, value: practice ? 0 : page.round - 1 });
  $("#confirm").textContent = practice ? "Start the study" : "Confirm";
  $("#hint").textContent = "Loading…";
  choose(null);
  for (const { viewer, pick } of panes) {
    viewer.clear();
    pick.disabled = true;
  }
  const { signal } = (loading = new AbortController());
  const pair = practice ? practicePair() : await request(seat, page.pair, { signal, read: decode });
  if (signal.aborted) return;
  if (!pair) return go(() => ask("page"));
  panes.forEach(({ viewer, pick }, half) => {
    viewer.show(pair.bitmap, pair.boxes[half]);
    pick.disabled = false;
  });
  pair.bitmap.close?.();
  $("#hint").textContent = practice
    ? "This pair does not count. There is no time limit."
    : "Guess if you are unsure. A confirmed answer is final.";
}

async function decode(reply) {
  const bitmap = await createImageBitmap(await reply.blob());
  return { bitmap, boxes: JSON.parse(reply.headers.get("Image-Boxes")) };
}

$("#newcomer").onclick = () => show({ ...page, stage: "survey" });
$("#survey form").onsubmit = (event) => {
  event.preventDefault();
  go(enrol);
};
$("#confirm").onclick = () => {
  $("#hint").textContent = "Saving…";
  go(() => send(page.pair ?? "tutorial", { side: chosen }));
};
$("#quit").onclick = () => $("#leaving").showModal();
$("#leave").onclick = $("#next-reader").onclick = () => go(() => send("leave", {}));

// A pinch that misses an image must not zoom the page, unless to undo a zoom from the survey.
const magnified = () => visualViewport.scale > 1.01;
visualViewport.onresize = () => $("#reading").classList.toggle("magnified", magnified());
$("#reading").onwheel = ({ ctrlKey }) => !ctrlKey || magnified();
$("#reading").addEventListener("gesturestart", (event) => magnified() || event.preventDefault());

go(() => ask("page"));
