// The black-box adapter: it forwards each call to a table on real processes. `--seams` selects the other mode.
import { Host } from "./host/host.mjs";
import { CALLS, FEATURES, failure, listen, send } from "./protocol.mjs";
import * as seams from "./seams.mjs";
import { Table } from "./table/table.mjs";

const tables = new Map();

const SESSION = {
  hello: () => ({
    protocol: 1,
    name: "backlog for Node.js",
    profile: "core", // README.md says what the host lacks for `strict`
    mode: "blackbox",
    features: [...FEATURES, "scratch_root"],
  }),
  async reset() {
    const open = [...tables.values()];
    tables.clear();
    await Promise.all(open.map(({ host, table }) => host.drive(table.close())));
  },
  open({ table: name, window, sink, scratch_root: root }) {
    const onChunk = ({ data, ...chunk }) => send({ chunk: { table: name, ...chunk, data: data.toString("base64") } });
    const host = new Host({ root, onChunk });
    tables.set(name, { host, table: new Table({ name: host.name, window, sink }) });
  },
};

function perform(request) {
  if (request.op in SESSION) return SESSION[request.op](request);
  const { host, table } = tables.get(request.table);
  return host.drive(CALLS[request.op](table, request));
}

async function reply(request) {
  try {
    send({ id: request.id, result: await perform(request) });
  } catch (error) {
    send({ id: request.id, ...failure(error) });
  }
}

if (process.argv.includes("--seams")) seams.serve();
else listen(reply).on("close", SESSION.reset);
