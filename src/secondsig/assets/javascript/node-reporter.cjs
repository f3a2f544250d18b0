const { resolve } = require("node:path");
const { finish } = require("./order.cjs");

module.exports = async function* (events) {
  const rows = [];
  const open = [];
  const printed = new Map();
  let running;
  for await (const { type, data } of events) {
    if (type === "test:stdout") running = resolve(data.file);
    if (type === "test:stderr" || (type === "test:diagnostic" && data.file)) {
      const file = type === "test:stderr" ? resolve(data.file) : running;
      printed.set(file, `${printed.get(file) ?? ""}${data.message.trimEnd()}\n`);
    }
    if (type === "test:start") {
      open.length = data.nesting;
      for (const parent of open) parent.isGroup = true;
      open.push({ name: data.name });
    }
    if (type !== "test:pass" && type !== "test:fail") continue;

    const { error, type: kind } = data.details;
    if (data.nesting === 0 && resolve(data.name) === data.file) {
      // The file itself, which "passes" when it has no tests.
      if (error) rows.push({ file: data.file, names: [], status: "failed", message: error.message });
      continue;
    }
    const skipped = Boolean(data.todo) || (Boolean(data.skip) && !error);
    const isGroup = kind === "suite" || open[data.nesting]?.isGroup;
    if (isGroup && !skipped && (!error || error.failureType === "subtestsFailed")) continue;
    const file = running ?? data.file;
    const cause = error?.cause ?? error;
    rows.push({
      file,
      names: [...open.slice(0, data.nesting).map((parent) => parent.name), data.name],
      status: skipped ? "skipped" : error ? "failed" : "passed",
      line: file === data.file ? data.line : 0,
      message: cause && String(cause.stack ?? cause),
      asserted: cause?.code === "ERR_ASSERTION" || cause?.name === "AssertionError",
    });
  }
  for (const row of rows) if (!row.names.length) row.message = printed.get(row.file) ?? row.message;
  finish(rows);
};
