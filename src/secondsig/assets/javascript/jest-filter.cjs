// Jest passes the files that the project's own settings select.
const { skip } = require("./order.cjs");

module.exports = async (paths) => ({
  // Jest 30 reads the paths, and earlier versions the objects.
  filtered: paths.filter((path) => !skip.has(path)).flatMap((test) => [test, { test }]),
});
