// Seams mode: each request that a call yields goes to the harness, whose answer resumes the call.
import { CALLS, FEATURES, failure, listen, send } from "./protocol.mjs";
import { Interrupted, Refused } from "./table/errors.mjs";
import { Table } from "./table/table.mjs";

const tables = new Map();
const calls = new Map();

const SESSION = {
  hello: () => ({
    protocol: 1,
    name: "backlog for Node.js",
    profile: "strict",
    mode: "seams",
    features: [...FEATURES, "limits", "interrupt", "dispose"],
  }),
  reset() {
    tables.clear();
    calls.clear();
  },
  open({ table, window, sink, result_limit: resultLimit, disk_limit: diskLimit, identity: { pid, nonce, number } }) {
    tables.set(table, new Table({ name: `${pid}-${nonce}-${number}`, window, sink, resultLimit, diskLimit }));
  },
};

function resume(call, { value, refused, interrupted }) {
  if (refused) return call.throw(new Refused("the system refused"));
  if (interrupted) return call.throw(new Interrupted("Ctrl-C"));
  return call.next(value?.data === undefined ? value : { ...value, data: Buffer.from(value.data, "base64") });
}

function answer(request) {
  const { id, op } = request;
  if (op in SESSION) return { result: SESSION[op](request) };
  if (op !== "resume") calls.set(id, CALLS[op](tables.get(request.table), request));
  const { done, value } = resume(calls.get(id), request);
  return done ? { result: value } : { ...value, data: value.data?.toString("base64") };
}

export function serve() {
  listen((request) => {
    try {
      send({ id: request.id, ...answer(request) });
    } catch (error) {
      send({ id: request.id, ...failure(error) });
    }
  });
}
