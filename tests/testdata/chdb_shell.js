// Runs each line of its input in ClickHouse's engine, and answers it with a line of JSON.
const readline = require("node:readline");
const { Session } = require("chdb");

const [directory, config] = process.argv.slice(2);
const session = new Session(directory, { connectionArgs: [`--config-file=${config}`] });

readline
  .createInterface({ input: process.stdin })
  .on("line", (statement) => {
    try {
      console.log(JSON.stringify({ rows: session.query(statement, "TSV") }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  })
  .on("close", () => session.close());
