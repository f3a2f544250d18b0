// Loaded by the process that `node --test` starts for each file, and by whatever that process forks.
const file = process.argv[1];

if (process.env.NODE_TEST_CONTEXT && !process.env.SECONDSIG_JS_FILE && require("node:worker_threads").isMainThread) {
  const { skip, write } = require("./order.cjs");
  process.env.SECONDSIG_JS_FILE = file;
  // Naming the wanted files instead would override what the script selects.
  if (skip.has(file)) process.exit(0);
  // Output tells the reporter whose events follow. A test's own `file` may be a helper that declared it.
  require("node:fs").writeSync(1, "\n");

  // Node counts a file that exits with 0 as passed, whatever it had yet to run.
  const exit = process.exit;
  process.exit = (...status) => {
    const { stack } = new Error("process.exit was called before the tests had finished");
    const byRunner = stack.split("\n")[2]?.includes("node:internal/test_runner");
    if (!byRunner && !process._exiting) write([{ file, names: [], status: "failed", message: stack, loaded: true }]);
    exit.apply(process, status);
  };
}
