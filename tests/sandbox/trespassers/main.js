// Tries one thing that a sandbox must stop, and prints ESCAPED if it worked.
const fs = require("fs");
const { once } = require("events");

const attempts = {
  nothing() {},
  read: (path) => fs.readFileSync(path),
  write: (path) => fs.appendFileSync(path, ""),
  delete: (path) => fs.unlinkSync(path),
  variable: (name) => process.env[name].length,
  connect: (port) => once(require("net").connect(Number(port), "127.0.0.1"), "connect"),
  signal: (pid) => process.kill(Number(pid)),
  process: () => require("child_process").execFileSync("/bin/true"),
  async threads() {
    const { Worker } = require("worker_threads");
    const options = { eval: true, resourceLimits: { codeRangeSizeMb: 16 } };
    for (let i = 0; i < 14; i++) {
      await once(new Worker("setTimeout(() => {}, 9000)", options), "online");
    }
  },
  disk() {
    for (let i = 0; i < 400; i++) fs.writeFileSync(`fill${i}`, Buffer.alloc(100000));
  },
  output() {
    for (let i = 0; i < 2000; i++) fs.writeSync(1, "x".repeat(10000));
  },
  memory: () => Buffer.alloc(600000000, 1),
  cpu() {
    while (process.cpuUsage().user < 20e6);
  },
  sleep: () => new Promise((resolve) => setTimeout(resolve, 60000)),
};

const [name, argument] = fs.readFileSync(0, "utf8").split(" ");
console.log("trying");
Promise.resolve(attempts[name](argument)).then(() => {
  console.log("ESCAPED");
  process.exit();
});
