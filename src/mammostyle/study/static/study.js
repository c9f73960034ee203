// The server says which page a reader is on, so nothing is kept here that a reload could lose.

import { practicePair } from "./practice.js";
import { Viewer } from "./viewer.js";

const $ = (selector) => document.querySelector(selector);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

let page;
let chosen = null;
let busy = false;

const panes = ["left", "right"].map((side) => {
  const pane = $("#pane").content.firstElementChild.cloneNode(true);
  const pick = pane.querySelector(".pick");
  pane.id = side;
  pane.querySelector("canvas").setAttribute("aria-label", `The ${side} image`);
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
    each.pick.setAttribute("aria-pressed", each.side === side);
  }
  $("#confirm").disabled = !side;
}

/** Ask the server, and show the page that it answers with. Any request is safe to repeat. */
async function go(path, body) {
  if (busy) return;
  busy = true;
  let retry = () => go(path, body);
  let reason = "The study's server cannot be reached. Your earlier answers are safe.";
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
    if (response.status < 500) retry = () => go("page");
    if (!response.ok) {
      reason = response.status < 500 ? (await response.json()).detail : "The server had a fault.";
      throw new Error(reason);
    }
    await show(await response.json());
  } catch {
    $("#reason").textContent = reason;
    $("#trouble").onclose = retry;
    $("#trouble").showModal();
  } finally {
    busy = false;
  }
}

async function show(next) {
  page = next;
  const reading = page.stage === "tutorial" || page.stage === "round";
  for (const main of document.querySelectorAll("main")) {
    main.hidden = main.id !== (reading ? "reading" : page.stage);
  }
  for (const count of document.querySelectorAll(".pairs")) {
    count.textContent = page.rounds === 1 ? "one pair" : `${page.rounds} pairs`;
  }
  scrollTo(0, 0);
  if (page.stage === "survey") $("#questions").replaceChildren(...page.questions.map(question));
  if (reading) await showPair(page.stage === "tutorial");
}

function question({ name, question: text, choices }) {
  if (!choices.length) {
    const input = make("input", { name, type: "text", maxLength: page.longest });
    return make("label", { className: "free" }, text, make("small", {}, "Optional"), input);
  }
  const options = choices.map((value) =>
    make("label", {}, make("input", { name, value, type: "radio", required: true }), value),
  );
  return make("fieldset", {}, make("legend", {}, text), make("div", {}, ...options));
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
  const pair = practice ? practicePair() : await load(page.pair);
  panes.forEach(({ viewer, pick }, half) => {
    viewer.show(pair, half);
    pick.disabled = false;
  });
  $("#hint").textContent = practice
    ? "This pair does not count. There is no time limit."
    : "Guess if you are unsure. A confirmed answer is final.";
}

function load(src) {
  return new Promise((resolve, reject) => {
    const image = make("img", { onload: () => resolve(image), onerror: reject, src });
  });
}

$("#survey form").onsubmit = (event) => {
  event.preventDefault();
  go("survey", Object.fromEntries(new FormData(event.target)));
};
$("#confirm").onclick = () => go(page.pair ?? "tutorial", { side: chosen });
$("#quit").onclick = () => $("#leaving").showModal();
$("#leave").onclick = $("#next-reader").onclick = () => go("leave", {});
go("page");
