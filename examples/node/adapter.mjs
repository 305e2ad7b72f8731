// The black-box adapter: it forwards each call to a table on real processes. `--seams` selects the other mode.
import { parseArgs } from "node:util";
import { FAULTS } from "./faults.mjs";
import { Host } from "./host/host.mjs";
import { CALLS, FEATURES, failure, listen, send } from "./protocol.mjs";
import * as seams from "./seams.mjs";
import { Table } from "./table/table.mjs";

const options = { seams: { type: "boolean" }, strict: { type: "boolean" }, fault: { type: "string" } };
const { values: flags } = parseArgs({ options });
const start = flags.fault ? FAULTS[flags.fault] : (table, request) => CALLS[request.op](table, request);
if (!start) throw new Error(`--fault is one of ${Object.keys(FAULTS).join(", ")}`);
const tables = new Map();
const stalled = []; // by ticket, what lets each call of the sink return

const SESSION = {
  hello: () => ({
    protocol: 1,
    name: "backlog for Node.js",
    profile: flags.strict ? "strict" : "core", // README.md says what the host lacks for `strict`
    mode: "blackbox",
    features: [...FEATURES, "scratch_root", "stall_sink"],
  }),
  async reset() {
    const open = [...tables.values()];
    tables.clear();
    await Promise.all(open.map(({ host, table }) => host.drive(table.close())));
  },
  open({ table: name, window, sink, scratch_root: root, stall_sink: stalls }) {
    const tell = ({ data, ...chunk }) => send({ chunk: { table: name, ...chunk, data: data.toString("base64") } });
    const onChunk = stalls ? (chunk) => new Promise((go) => tell({ ...chunk, ticket: stalled.push(go) - 1 })) : tell;
    const host = new Host({ root, onChunk });
    tables.set(name, { host, window, table: new Table({ name: host.name, window, sink }) });
  },
  resume_sink: ({ ticket }) => stalled[ticket](),
};

function perform(request) {
  if (request.op in SESSION) return SESSION[request.op](request);
  const { host, table, window } = tables.get(request.table);
  return host.drive(start(table, request, window));
}

async function reply(request) {
  try {
    send({ id: request.id, result: await perform(request) });
  } catch (error) {
    send({ id: request.id, ...failure(error) });
  }
}

if (flags.seams) seams.serve();
else listen(reply).on("close", SESSION.reset);
