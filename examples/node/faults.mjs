// Faults for `adapter.mjs --fault NAME`, to see what the harness says of each. Each wraps a call of the sound table.
import { CALLS } from "./protocol.mjs";
import { Refused } from "./table/errors.mjs";

/** Passes on the requests of `call`, each through `serve`, which may answer or change it. */
function* intercept(call, serve) {
  let step = call.next();
  while (!step.done) {
    let answer;
    try {
      answer = yield* serve(step.value);
    } catch (error) {
      step = call.throw(error);
      continue;
    }
    step = call.next(answer);
  }
  return step.value;
}

/** The last wait of the window takes its whole interval, and the look after it finds nothing. */
function withoutLastLook(call, { polls }) {
  let waits = 0;
  return intercept(call, function* (request) {
    if (request.seam === "wait" && ++waits === polls) return yield { seam: "wait", ms: request.ms };
    return request.seam === "poll" && waits === polls ? null : yield request;
  });
}

const sound = (table, request) => CALLS[request.op](table, request);
let early = 0;

/** Each takes the table, the request and the table's window, and gives the call to drive. */
export const FAULTS = {
  // T3. The core profile allows the missing look, which is what leaves an ended command for the harvest.
  *"own-tail"(table, request, window) {
    if (request.op !== "exec") return yield* sound(table, request);
    const verdict = yield* withoutLastLook(CALLS.run(table, request), window);
    const background = yield* table.harvest(request.owner);
    return background.length > 0 ? { ...verdict, background } : verdict;
  },

  // W2
  "no-last-look": (table, request, window) =>
    request.op === "run" ? withoutLastLook(sound(table, request), window) : sound(table, request),

  // S6
  "truncation-unreported": (table, request) =>
    intercept(sound(table, request), function* (asked) {
      const answer = yield asked;
      return asked.seam === "read" ? { ...answer, rewritten: false } : answer;
    }),

  // W6
  "failed-start-leaves-directory"(table, request) {
    let failed = false;
    return intercept(sound(table, request), function* (asked) {
      try {
        return failed && asked.seam === "remove" ? null : yield asked;
      } catch (error) {
        failed ||= asked.seam === "spawn";
        throw error;
      }
    });
  },

  // H3. With one thread, no call can come between the spawn and the entry unless something is awaited there.
  *"spawn-before-entry"(table, request) {
    if (request.op !== "run") return yield* sound(table, request);
    const made = {};
    try {
      made.scratch = yield { seam: "scratch", name: `early-${process.pid}-${++early}` };
      made.spawn = yield { seam: "spawn", argv: request.argv, directory: made.scratch };
      yield { seam: "wait", ms: 20 };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
    }
    return yield* intercept(sound(table, request), function* (asked) {
      return made[asked.seam] ?? (yield asked);
    });
  },
};
