// What secondsig asks of this run, and where the answer goes.
const { appendFileSync, readFileSync } = require("node:fs");

const order = JSON.parse(readFileSync(process.env.SECONDSIG_JS_ORDER, "utf8"));
const write = (rows) => appendFileSync(order.report, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));

module.exports = { skip: new Set(order.skip), write, finish: (rows) => write([...rows, null]) };
