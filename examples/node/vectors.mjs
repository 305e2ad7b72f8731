// Plays a file from `backlog-sim vectors` against the table, with fake processes and no time:
//   node vectors.mjs strict.json
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { CALLS } from "./protocol.mjs";
import { BacklogError, Refused } from "./table/errors.mjs";
import { Table } from "./table/table.mjs";

function play({ window, steps }) {
  const table = new Table({ name: "vectors", window });
  const commands = new Map(); // by `what`
  const results = {};

  // A command's directory is also its process handle, and holds its output and its ending.
  const seams = {
    scratch: () => ({ out: "", err: "", status: null }),
    spawn({ argv: [what], directory }, step) {
      if (step.missing) throw new Refused("there is no such program");
      commands.set(what, directory);
      return directory;
    },
    wait: (_, step) => step.during?.splice(0).forEach(take),
    poll: ({ process }) => process.status,
    kill: ({ process }) => (process.status ??= { exit_code: null }),
    read: ({ directory, stream }) => ({ data: Buffer.from(directory[stream]) }),
  };

  function call(step) {
    const steps = CALLS[step.op](table, { ...step, argv: [step.what] });
    try {
      let next = steps.next();
      while (!next.done) next = answer(steps, next.value, step);
      return next.value ?? null;
    } catch (error) {
      if (error instanceof BacklogError) return { error: error.code };
      throw error;
    }
  }

  function answer(steps, request, step) {
    let value;
    try {
      value = seams[request.seam]?.(request, step);
    } catch (error) {
      return steps.throw(error);
    }
    return steps.next(value);
  }

  function take(step) {
    const running = (what) => commands.get(what)?.status === null;
    if (step.op === "together") step.steps.forEach(take);
    else if (step.op === "alive") results[step.as] = [...commands.keys()].filter(running).sort();
    else if (step.op !== "exit") results[step.as] = call(step);
    else if (running(step.what)) {
      const { stdout: out, stderr: err, exit_code } = step;
      Object.assign(commands.get(step.what), { out, err, status: { exit_code } });
    }
  }

  steps.forEach(take);
  return JSON.parse(JSON.stringify(results, (key, value) => (key === "detail" ? undefined : value)));
}

const { cases } = JSON.parse(readFileSync(process.argv[2], "utf8"));
let failed = 0;
for (const vector of cases) {
  const results = play(vector);
  if (vector.allowed.some((allowed) => isDeepStrictEqual(results, allowed))) continue;
  failed++;
  console.log(`${vector.name}: the model does not allow ${JSON.stringify(results)}`);
}
console.log(`${cases.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
