// Loading and running a release.

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };
const DAY = 86_400;

const sizeOf = (tensor) => tensor.shape.reduce((product, length) => product * length, 1);

async function download(name) {
  const response = await fetch(name, { cache: "no-store" });
  if (!response.ok) throw new Error(`${response.url} answered with the status ${response.status}.`);
  return response;
}

async function loadRuntime(packages) {
  try {
    const litert = await import("@litertjs/core");
    await litert.loadLiteRt(`${packages}/@litertjs/core/wasm/`);
    return litert;
  } catch (cause) {
    throw new Error(
      `Could not load LiteRT.js from ${new URL(packages, location)}. Run "npm install --prefix . @litertjs/core" in ` +
        `the site's folder, or set push.publish.litert_js. The browser said: ${cause.message ?? "a file is missing."}`,
    );
  }
}

/** Load a release that the manifest names, and check its known answers. */
async function loadModel(litert, release, description) {
  const answers = await (await download(release.known_answers.file)).json();
  const content = new Uint8Array(await (await download(release.file)).arrayBuffer());
  const compiled = await litert.loadAndCompile(content, { accelerator: "wasm" });

  async function run(values) {
    const inputs = {};
    let outputs = {};
    try {
      for (const input of description.inputs) {
        inputs[input.name] = new litert.Tensor(tensorData(input, values[input.name]), [1, ...input.shape]);
      }
      outputs = await compiled.run(inputs);
      return Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]));
    } finally {
      for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
    }
  }

  for (const known of answers.cases) {
    const outputs = await run(known.inputs);
    for (const [name, expected] of Object.entries(known.outputs)) {
      if (!expected.every((value, at) => Math.abs(value - outputs[name][at]) <= answers.tolerances[name])) {
        compiled.delete();
        throw new Error(`In this browser, the output ${name} of release ${release.version} differs from its known answers.`);
      }
    }
  }
  return { ...description, classes: answers.classes, examples: answers.cases.map((known) => known.inputs), run, compiled };
}

/** Convert a value, in the form that known answers have, to the content of its tensor. */
function tensorData(input, value) {
  const data = new ARRAYS[input.dtype](sizeOf(input));
  if (input.givenAs === "number") {
    data[0] = value ?? NaN;
  } else if (input.givenAs === "text") {
    data.set(new TextEncoder().encode(value ?? "").subarray(0, data.length));
  } else if (input.givenAs === "date") {
    const day = Math.floor(value / DAY);
    data.set(value === null ? [-(2 ** 31), 0] : [day, value - day * DAY]);
  } else if (value) {
    for (let at = 0; at < data.length; at++) data[at] = value[at % value.length];
  }
  return data;
}
