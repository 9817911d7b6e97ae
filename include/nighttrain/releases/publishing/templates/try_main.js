// Choosing a release, and answering whenever the form changes.

const $ = (selector) => document.querySelector(selector);
const settings = JSON.parse($("#settings").textContent);
let litert, model, fields, formKey;
let lastJob = Promise.resolve();

/** Do one job at a time, so that a slow answer never replaces a later one, and show what goes wrong. */
function enqueue(job) {
  lastJob = lastJob.then(job).then(() => showProblem(""), (error) => showProblem(error.message ?? String(error)));
}

function showProblem(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
  if (message) $("#answer").replaceChildren(note("There is no answer."));
  if (!model) $("#status").textContent = "";
}

async function start() {
  const manifest = await (await download("manifest.json")).json();
  const releases = Object.entries(manifest.contracts)
    .reverse()
    .flatMap(([contract, { stable, next }]) => [stable, next].filter(Boolean).map((release) => ({ ...release, contract })))
    .filter((release) => release.version in settings.releases);
  if (!releases.length) throw new Error("No published release runs in a browser yet. A release needs web in export.platforms.");
  litert = await loadRuntime(settings.packages);
  for (const { version, contract, percent } of releases) {
    const state = percent ? `on ${percent}% of devices` : "stable";
    $("#release").append(new Option(`Release ${version}, ${state} (contract ${contract})`, version));
  }
  $("#release").hidden = false;
  $("#release").onchange = () => enqueue(() => choose(releases[$("#release").selectedIndex]));
  $("#inputs").oninput = () => enqueue(answer);
  $("#inputs").onsubmit = (event) => event.preventDefault();
  await choose(releases[0]);
}

async function choose(release) {
  model?.compiled.delete();
  model = undefined;
  $("main").hidden = true;
  $("#status").textContent = "Loading…";
  model = await loadModel(litert, release, settings.releases[release.version]);
  // The form keeps its values while it fits, so that two releases can be compared on one input.
  const key = JSON.stringify([model.inputs, model.classes, model.timezone]);
  if (key !== formKey) {
    formKey = key;
    fields = new Map(model.inputs.filter((input) => !input.isIgnored).map((input) => [input.name, fieldFor(input, model)]));
    $("#inputs").replaceChildren(...Array.from(fields.values(), (field) => field.element));
  }
  $("#purpose").textContent = `${model.purpose}.`;
  $("#status").textContent = `Release ${release.version} (${Math.ceil(release.size / 1000)} kB) gave its known answers.`;
  $("main").hidden = false;
  await answer();
}

async function answer() {
  const values = {};
  for (const { name } of model.inputs) values[name] = fields.has(name) ? await fields.get(name).read() : null;
  if (Object.values(values).includes(undefined)) {
    $("#answer").replaceChildren(note("Choose an image."));
    return;
  }
  const image = [...fields.values()].find((field) => field.image)?.image;
  $("#answer").replaceChildren(...answerFor(model, await model.run(values), image));
}

enqueue(start);
