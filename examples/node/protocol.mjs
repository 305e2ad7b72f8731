// What both modes share: lines of JSON, and the table's calls by their names in the protocol.
import { createInterface } from "node:readline";
import { BacklogError, Interrupted } from "./table/errors.mjs";
import { exec, status } from "./table/tool.mjs";

export const FEATURES = ["close", "exec", "stop", "wait", "peek", "processes", "poison", "grace", "sink"];

export const CALLS = {
  run: (table, { owner, scope, what, argv }) => table.run(owner, scope, what, argv),
  harvest: (table, { owner }) => table.harvest(owner),
  halt: (table, { scope, grace }) => table.halt(scope, grace),
  release: (table, { owner }) => table.release(owner),
  standing: (table, { scope }) => table.standing(scope),
  enrol: (table, { scope, what }) => table.enrol(scope, what),
  stopping: (table, { handle }) => table.stopping(handle),
  leave: (table, { handle }) => table.leave(handle),
  close: (table) => table.close(),
  exec: (table, { owner, scope, what, argv }) => exec(table, owner, scope, what, argv),
  *drop(table, { owner }) {
    yield* table.release(owner);
  },
  status: (table, { scope }) => status(table, scope),
  stop: (table, { owner, handle, grace }) => table.stop(owner, handle, grace),
  wait: (table, { owner, handle, window }) => table.wait(owner, handle, window),
  peek: (table, { owner, handle }) => table.peek(owner, handle),
  processes: (table) => table.processes(),
  poison: (table) => table.poison(),
};

/** Calls `handle` with each request. Gives an emitter whose `close` event is the end of stdin. */
export const listen = (handle) =>
  createInterface({ input: process.stdin }).on("line", (line) => handle(JSON.parse(line)));

export const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);

/** The keys of the reply for a call that threw. */
export function failure(error) {
  const expected = error instanceof BacklogError || error instanceof Interrupted;
  return expected ? { error: error.code, detail: error.message } : { error: "crash", detail: error.stack };
}
